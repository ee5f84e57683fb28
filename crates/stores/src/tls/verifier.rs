//! The rule for which servers are trusted.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::restated::{AsSigned, Restated};
use super::{Scrutiny, public_key};

/// Makes the usual checks, but relaxes two of them for a *pinned* certificate, which is a server's
/// certificate that is itself in the `cacert` file.
#[derive(Debug)]
pub struct Verifier {
    pub roots: RootCertStore,
    pub pinned: Vec<CertificateDer<'static>>,
    pub scrutiny: Scrutiny,
    pub algorithms: WebPkiSupportedAlgorithms,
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
        let check = |certificate, algorithms: &[&dyn SignatureVerificationAlgorithm]| {
            let (parsed, roots) = (ParsedCertificate::try_from(certificate)?, &self.roots);
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            ) {
                // Accept a pinned certificate that is marked as an authority, as those from
                // `openssl req -x509` are. An expired one is still refused, as webpki checks the dates first.
                Err(error) if is_pinned && is_marked_as_authority(&error) => {}
                checked => checked?,
            }
            match verify_server_name(&parsed, name) {
                _ if self.scrutiny == Scrutiny::LibpqIssuer => Ok(()),
                // Accept a pinned certificate that lists no names, which is common for self-signed ones.
                Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                    presented,
                    ..
                })) if is_pinned && presented.is_empty() => Ok(()),
                checked => checked,
            }
        };
        let restated = Restated::of(shown, name);
        match (self.scrutiny, &restated) {
            (Scrutiny::Nothing, _) => {}
            (Scrutiny::IssuerAndName, _) | (_, Err(_)) => check(shown, self.algorithms.all)?,
            (_, Ok(restated)) => check(shown, self.algorithms.all).or_else(|_| {
                let all = self.algorithms.all.iter();
                let as_signed: Vec<_> =
                    all.map(|&algorithm| AsSigned(restated, algorithm)).collect();
                let algorithms: Vec<_> = as_signed.iter().map(|algorithm| algorithm as _).collect();
                check(&restated.certificate, &algorithms)
            })?,
        }
        Ok(ServerCertVerified::assertion())
    }

    /// Even with `Scrutiny::Nothing` the server must prove that it has the certificate's key, as channel
    /// binding relies on that. We check the signature ourselves, because rustls's function for it cannot
    /// parse X.509 version 1, and its variant for a bare key exists only for TLS 1.3.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(shown)?;
        let key =
            webpki::RawPublicKeyEntity::try_from(&key).or(Err(CertificateError::BadEncoding))?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid = schemes
            .flat_map(|(_, algorithms)| algorithms.iter())
            .any(|&algorithm| key.verify_signature(algorithm, message, signed.signature()).is_ok());
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(shown)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_marked_as_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
