//! Puts TLS around `ureq`'s connections. Its own TLS cannot be given our rule for certificates.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use crate::tls::server_name;

/// With no configuration, it leaves the connection as it is.
#[derive(Debug)]
pub struct TlsConnector(pub Option<Arc<ClientConfig>>);

struct TlsTransport(StreamOwned<ClientConnection, TransportAdapter>, LazyBuffers);

impl<Tcp: Transport> Connector<Tcp> for TlsConnector {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        tcp: Option<Tcp>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let (config, tcp) = match (&self.0, tcp.map(Transport::boxed)) {
            (Some(config), Some(tcp)) => (config.clone(), tcp),
            (_, tcp) => return Ok(tcp),
        };
        let name = server_name(details.uri.host().unwrap_or_default())?;
        // The handshake happens with the first write, and within that one's time limit.
        let session = ClientConnection::new(config, name).map_err(io::Error::other)?;
        let socket = TransportAdapter::new(tcp, details.current_time.clone());
        let sizes = details.config;
        let buffers = LazyBuffers::new(sizes.input_buffer_size(), sizes.output_buffer_size());
        Ok(Some(Box::new(TlsTransport(StreamOwned::new(session, socket), buffers))))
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

    fn transmit_output(&mut self, length: usize, limit: NextTimeout) -> Result<(), ureq::Error> {
        let Self(stream, buffers) = self;
        stream.sock.set_timeout(limit);
        stream.write_all(&buffers.output()[..length])?;
        Ok(stream.flush()?)
    }

    fn await_input(&mut self, limit: NextTimeout) -> Result<bool, ureq::Error> {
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
