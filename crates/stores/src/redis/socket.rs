//! A socket to Redis, over which the `redis` crate speaks the protocol.
//!
//! The crate's own connections lack two things. Their TLS takes no custom verifier, so it refuses a
//! self-signed certificate from `openssl req -x509` even when that is the `cacert`. And they check a
//! certificate against the host that they dial, so we could not choose among a name's addresses.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use redis::{ConnectionLike, Parser, RedisResult, Value};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::addresses::{self, Turn};
use crate::tls;
use crate::url::Address;

trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

pub struct RedisSocket {
    stream: Box<dyn Duplex>,
    parser: Parser,
}

impl RedisSocket {
    pub fn open(
        to: &Address,
        turn: Turn,
        tls: Option<ClientConfig>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let mut addresses = addresses::resolve(&to.host, to.port)?;
        turn.arrange(&mut addresses);
        let mut tcp = TcpStream::connect_timeout(&addresses[0], timeout);
        for address in &addresses[1..] {
            tcp = tcp.or_else(|_| TcpStream::connect_timeout(address, timeout));
        }
        let tcp = tcp?;
        tcp.set_nodelay(true)?;
        tcp.set_read_timeout(Some(timeout))?;
        tcp.set_write_timeout(Some(timeout))?;
        let stream: Box<dyn Duplex> = match tls {
            None => Box::new(tcp),
            Some(config) => {
                let session = ClientConnection::new(Arc::new(config), tls::server_name(&to.host)?);
                Box::new(StreamOwned::new(session.map_err(io::Error::other)?, tcp))
            }
        };
        Ok(Self { stream, parser: Parser::new() })
    }
}

impl ConnectionLike for RedisSocket {
    fn req_packed_command(&mut self, command: &[u8]) -> RedisResult<Value> {
        Ok(self.req_packed_commands(command, 0, 1)?.remove(0))
    }

    fn req_packed_commands(
        &mut self,
        commands: &[u8],
        skip: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        self.stream.write_all(commands)?;
        self.stream.flush()?;
        // Replies after an error can stay unread, as `RedisConnection` then drops the socket.
        let replies =
            (0..skip + count).map(|_| self.parser.parse_value(&mut self.stream)?.extract_error());
        Ok(replies.collect::<RedisResult<Vec<_>>>()?.split_off(skip))
    }

    // The trait requires these three methods for pools and clusters, which we do not use.

    fn get_db(&self) -> i64 {
        0
    }

    fn check_connection(&mut self) -> bool {
        redis::cmd("PING").exec(self).is_ok()
    }

    fn is_open(&self) -> bool {
        true
    }
}
