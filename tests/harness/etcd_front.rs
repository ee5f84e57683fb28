//! Stands before a real etcd, and refuses calls in the way that later releases do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::etcd::Etcd;
use crate::store::Store;

/// The HTTP status, the gRPC code and the words, if a request for this path is refused.
type Rule = fn(&str) -> Option<(u16, u8, &'static str)>;

pub struct EtcdFront {
    port: u16,
    refusals: Arc<AtomicUsize>,
}

impl EtcdFront {
    /// A learner from etcd 3.6 on.
    pub fn as_learner(etcd: &Etcd) -> Self {
        Self::start(etcd, |path| {
            (path != "/v3/maintenance/status").then_some((400, 9, "rpc not supported for learner"))
        })
    }

    /// etcd 3.4.42, 3.5.28 and 3.6.9, to any user but root.
    pub fn hiding_members(etcd: &Etcd) -> Self {
        Self::start(etcd, |path| {
            let is_for_root = ["/v3/cluster/member/list", "/v3/maintenance/status"].contains(&path);
            is_for_root.then_some((403, 7, "permission denied"))
        })
    }

    fn start(etcd: &Etcd, rule: Rule) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", 0)).unwrap();
        let front = Self { port: listener.local_addr().unwrap().port(), refusals: Arc::default() };
        let (target, refusals) = (etcd.port(), front.refusals.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let refusals = refusals.clone();
                thread::spawn(move || answer(&client, target, rule, &refusals));
            }
        });
        front
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn refusals(&self) -> usize {
        self.refusals.load(SeqCst)
    }
}

/// Answers one request, and then the connection closes.
fn answer(
    mut client: &TcpStream,
    target: u16,
    rule: Rule,
    refusals: &AtomicUsize,
) -> io::Result<()> {
    let mut request = BufReader::new(client);
    let lines = request.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    request.read_exact(&mut body)?;

    if let Some((status, code, words)) = head.first().and_then(|line| rule(line.split(' ').nth(1)?))
    {
        refusals.fetch_add(1, SeqCst);
        let body = format!(r#"{{"code":{code},"message":"etcdserver: {words}"}}"#);
        return write!(client, "HTTP/1.1 {status} Refused\r\nconnection: close\r\n\r\n{body}");
    }
    let mut etcd = TcpStream::connect(("127.0.0.1", target))?;
    let head = head.join("\r\n") + "\r\nconnection: close\r\n\r\n";
    etcd.write_all(&[head.as_bytes(), &body].concat())?;
    io::copy(&mut etcd, &mut client).map(drop)
}
