//! Host names with several addresses, where an address that fails must not hide the others.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

/// The returned list is never empty.
pub fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
    if addresses.is_empty() {
        Err(io::Error::other("the host has no address"))
    } else {
        Ok(addresses)
    }
}

/// Which of a name's addresses to try first. A client passes the turn on after each failure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn(usize);

impl Turn {
    pub fn pass(&mut self) {
        self.0 = self.0.wrapping_add(1);
    }

    pub fn arrange(self, addresses: &mut [SocketAddr]) {
        addresses.rotate_left(self.0.checked_rem(addresses.len()).unwrap_or(0));
    }
}
