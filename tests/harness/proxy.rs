//! A loopback TCP proxy that loses traffic on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Proxy {
    port: u16,
    faults: Arc<Faults>,
}

type RequestTest = fn(&[u8]) -> bool;

#[derive(Default)]
struct Faults {
    closed: AtomicBool,
    cut: AtomicBool,
    lose_reply_to: Mutex<Option<RequestTest>>,
    replies_lost: AtomicUsize,
    connections: AtomicUsize,
}

/// One connection. Once it has lost bytes it carries nothing more, as TCP leaves no gaps.
#[derive(Default)]
struct Link {
    dead: AtomicBool,
    awaits_doomed_reply: AtomicBool,
    /// What the client has sent since the last reply.
    request: Mutex<Vec<u8>>,
}

impl Proxy {
    pub fn to(target_port: u16) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", 0)).unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), faults: Arc::default() };
        let faults = proxy.faults.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !faults.closed.load(SeqCst))
            {
                faults.connections.fetch_add(1, SeqCst);
                if let Ok(server) = TcpStream::connect(("127.0.0.1", target_port)) {
                    join(client, server, &faults);
                }
            }
        });
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Swallows everything in both directions, without a word, until [`Self::heal`].
    pub fn cut(&self) {
        self.faults.cut.store(true, SeqCst);
    }

    pub fn heal(&self) {
        self.faults.cut.store(false, SeqCst);
    }

    /// Delivers the next request that passes `test`, and swallows the reply.
    pub fn lose_reply_to(&self, test: RequestTest) {
        *self.faults.lose_reply_to.lock().unwrap() = Some(test);
    }

    pub fn replies_lost(&self) -> usize {
        self.faults.replies_lost.load(SeqCst)
    }

    pub fn connections(&self) -> usize {
        self.faults.connections.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.faults.closed.store(true, SeqCst);
        // Wakes the listener. Its connections end with their servers.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn join(client: TcpStream, server: TcpStream, faults: &Arc<Faults>) {
    let link = Arc::new(Link::default());
    for (from, to, is_request) in [(&client, &server, true), (&server, &client, false)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        let (faults, link) = (faults.clone(), link.clone());
        to.set_nodelay(true).unwrap();
        thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                let bytes = &buffer[..length];
                if link.passes(bytes, is_request, &faults) && to.write_all(bytes).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}

impl Link {
    fn passes(&self, bytes: &[u8], is_request: bool, faults: &Faults) -> bool {
        if faults.cut.load(SeqCst) || self.dead.load(SeqCst) {
            self.dead.store(true, SeqCst);
        } else if is_request {
            let mut request = self.request.lock().unwrap();
            request.extend(bytes);
            if faults.lose_reply_to.lock().unwrap().take_if(|test| test(&request)).is_some() {
                self.awaits_doomed_reply.store(true, SeqCst);
            }
        } else if self.awaits_doomed_reply.load(SeqCst) {
            self.dead.store(true, SeqCst);
            faults.replies_lost.fetch_add(1, SeqCst);
        } else {
            self.request.lock().unwrap().clear();
        }
        !self.dead.load(SeqCst)
    }
}
