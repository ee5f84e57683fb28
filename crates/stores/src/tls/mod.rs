//! TLS for every store, with one rule for which certificates are trusted.

mod restated;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use engine::lease::protocol::StoreError;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, Error, InconsistentKeys, RootCertStore};

use self::verifier::Verifier;
use crate::files;
use crate::url::TlsFiles;

/// What to check in a server's certificate. Only PostgreSQL's `sslmode` asks for the last three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    IssuerAndName,
    /// The two `Libpq` levels also accept the certificates that the module `restated` describes.
    LibpqIssuerAndName,
    LibpqIssuer,
    Nothing,
}

pub fn config(files: &TlsFiles, scrutiny: Scrutiny) -> Result<ClientConfig, StoreError> {
    let trusted = match &files.cacert {
        _ if scrutiny == Scrutiny::Nothing => Vec::new(),
        Some(file) => certificates("cacert", file)?,
        None => system_authorities()?,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let pinned = if files.cacert.is_some() { trusted } else { Vec::new() };

    #[allow(deprecated, reason = "the post-quantum provider brings a large C library")]
    let provider = Arc::new(crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, pinned, scrutiny, algorithms };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some((cert, key)) = &files.identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(&files::read("key", key)?)
        .map_err(|_| files::unreadable("key", "it holds no unencrypted key in PEM form"))?;
    let identity = identity(certificates("cert", cert)?, key, &provider).map_err(|error| {
        StoreError::BadUrl(format!("cannot use its cert and key files: {error}"))
    })?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

fn system_authorities() -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let why = "it names no authority, and the system has none: install ca-certificates";
    let found = Some(rustls_native_certs::load_native_certs().certs);
    found.filter(|found| !found.is_empty()).ok_or_else(|| StoreError::BadUrl(why.into()))
}

/// Checks that the key belongs to the client's certificate. The same check in rustls would refuse a
/// certificate of X.509 version 1, which it cannot parse.
fn identity(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, Error> {
    let (certified, key) = (public_key(&chain[0])?, provider.key_provider.load_private_key(key)?);
    if key.public_key().is_some_and(|own| own != certified) {
        return Err(InconsistentKeys::KeyMismatch.into());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// webpki parses X.509 version 1 only as a trust anchor, so we read the certificate as an anchor to
/// get its key. Doing so does not make the certificate trusted.
fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let read = webpki::anchor_from_trusted_cert(certificate);
    Ok(webpki::spki_for_anchor(&read.or(Err(CertificateError::BadEncoding))?))
}

pub fn server_name(host: &str) -> std::io::Result<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(std::io::Error::other)
}

fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let pem = files::read(option, file)?;
    let parsed = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    let found = parsed.filter(|found| !found.is_empty());
    found.ok_or_else(|| files::unreadable(option, "it holds no certificate in PEM form"))
}
