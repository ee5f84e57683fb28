//! The only user of `ureq::unversioned`, for two things that the stable API of `ureq` cannot do.
//!
//! Its TLS takes no custom verifier, so it refuses a self-signed certificate from `openssl req -x509`
//! even when that is the `cacert`. And it always tries a name's addresses in the same order, so an
//! address that accepts connections and then hangs would hide the others.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, TcpConnector, Transport,
    TransportAdapter,
};
use ureq::{Agent, Error, config::Config, http::Uri};

use crate::addresses::Turn;
use crate::tls::server_name;

pub fn agent(config: Config, tls: Option<ClientConfig>, turns: BTreeMap<String, Turn>) -> Agent {
    let (tcp, resolver) = (TcpConnector::default(), InTurn(turns));
    match tls {
        Some(tls) => Agent::with_parts(config, tcp.chain(TlsConnector(Arc::new(tls))), resolver),
        None => Agent::with_parts(config, tcp, resolver),
    }
}

/// Looks a name up as usual, and then starts the list with the address whose turn it is.
#[derive(Debug)]
struct InTurn(BTreeMap<String, Turn>);

impl Resolver for InTurn {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        limit: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let mut addresses = DefaultResolver::default().resolve(uri, config, limit)?;
        let turn = uri.authority().and_then(|host| self.0.get(host.as_str()));
        turn.copied().unwrap_or_default().arrange(&mut addresses);
        Ok(addresses)
    }
}

#[derive(Debug)]
struct TlsConnector(Arc<ClientConfig>);

struct TlsTransport(StreamOwned<ClientConnection, TransportAdapter>, LazyBuffers);

impl<Tcp: Transport> Connector<Tcp> for TlsConnector {
    type Out = TlsTransport;

    fn connect(
        &self,
        to: &ConnectionDetails,
        tcp: Option<Tcp>,
    ) -> Result<Option<Self::Out>, Error> {
        let Some(tcp) = tcp else { return Ok(None) };
        let name = server_name(to.uri.host().unwrap_or_default())?;
        // rustls does the handshake during the first write, so that write's time limit covers it.
        let session = ClientConnection::new(self.0.clone(), name).map_err(io::Error::other)?;
        let socket = TransportAdapter::new(tcp.boxed(), to.current_time.clone());
        let buffers =
            LazyBuffers::new(to.config.input_buffer_size(), to.config.output_buffer_size());
        Ok(Some(TlsTransport(StreamOwned::new(session, socket), buffers)))
    }
}

impl Transport for TlsTransport {
    fn is_tls(&self) -> bool {
        true
    }

    fn is_open(&mut self) -> bool {
        self.0.sock.get_mut().is_open()
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.1
    }

    fn transmit_output(&mut self, length: usize, limit: NextTimeout) -> Result<(), Error> {
        let Self(stream, buffers) = self;
        stream.sock.set_timeout(limit);
        stream.write_all(&buffers.output()[..length])?;
        Ok(stream.flush()?)
    }

    fn await_input(&mut self, limit: NextTimeout) -> Result<bool, Error> {
        let Self(stream, buffers) = self;
        stream.sock.set_timeout(limit);
        let length = stream.read(buffers.input_append_buf())?;
        buffers.input_appended(length);
        Ok(length != 0)
    }
}

impl fmt::Debug for TlsTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TlsTransport")
    }
}
