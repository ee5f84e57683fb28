//! TLS for every store, with one rule for which certificates are trusted.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::files;
use crate::engine::lease::protocol::StoreError;
use crate::store::url::TlsFiles;

/// What a server's certificate must show. Only PostgreSQL's `sslmode` can ask for less than all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub fn config(files: &TlsFiles, scrutiny: Scrutiny) -> Result<ClientConfig, StoreError> {
    let trusted = match &files.cacert {
        _ if scrutiny == Scrutiny::Nothing => Vec::new(),
        Some(file) => certificates("cacert", file)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let pinned = if files.cacert.is_some() { trusted } else { Vec::new() };

    #[allow(deprecated, reason = "the post-quantum provider brings a large C library")]
    let provider = Arc::new(crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            roots,
            pinned,
            scrutiny,
            algorithms,
        }));
    let Some((cert, key)) = &files.identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(&files::read("key", key)?)
        .map_err(|_| files::unreadable("key", "it holds no unencrypted key in PEM form"))?;
    builder
        .with_client_auth_cert(certificates("cert", cert)?, key)
        .map_err(|error| StoreError::BadUrl(format!("cannot use its cert and key files: {error}")))
}

pub fn server_name(host: &str) -> std::io::Result<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(std::io::Error::other)
}

fn certificates(
    option: &str,
    file: &std::path::Path,
) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let pem = files::read(option, file)?;
    let parsed = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    let found = parsed.filter(|found| !found.is_empty());
    found.ok_or_else(|| files::unreadable(option, "it holds no certificate in PEM form"))
}

/// The usual checks, but a server may also show the very certificate that `cacert` holds.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    pinned: Vec<CertificateDer<'static>>,
    scrutiny: Scrutiny,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_pinned = self.pinned.iter().any(|pinned| pinned == shown);
        let parsed = ParsedCertificate::try_from(shown)?;
        if self.scrutiny != Scrutiny::Nothing {
            let (roots, all) = (&self.roots, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)
            {
                // `openssl req -x509` marks what it signs as an authority. The dates are checked
                // before that mark, so an expired certificate gives another error.
                Err(error) if is_pinned && is_marked_as_authority(&error) => {}
                checked => checked?,
            }
        }
        if self.scrutiny == Scrutiny::IssuerAndName {
            match verify_server_name(&parsed, name) {
                // By default it lists no name either, and then being that certificate is the proof.
                Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                    presented,
                    ..
                })) if is_pinned && presented.is_empty() => {}
                checked => checked?,
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, shown, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, shown, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_marked_as_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
