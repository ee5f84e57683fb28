//! Server certificates that libpq accepts and webpki, the checker behind rustls, refuses.
//!
//! The recipe in PostgreSQL's manual makes a certificate of X.509 version 1, which names its host only
//! as the common name. `openssl req -x509 -CA` makes a certificate that is marked as an authority. We
//! rewrite ("restate") both kinds in the form that webpki wants, so that webpki still checks the chain,
//! its dates and its constraints. The issuer's signature is checked against the original bytes.

use std::net::IpAddr;

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm,
};
use x509_cert::der::asn1::{Any, Ia5String, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{self, Decode, Encode, Reader, SliceReader};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate, Version};

#[derive(Debug)]
pub struct Restated {
    pub certificate: CertificateDer<'static>,
    /// `body` is the signed part of the restated certificate, and `signed_body` that of the original.
    body: Vec<u8>,
    signed_body: Vec<u8>,
}

/// Wraps a signature algorithm so that, asked about the restated body, it checks the original body,
/// which is what the issuer signed. Other messages are checked unchanged.
#[derive(Debug)]
pub struct AsSigned<'a>(pub &'a Restated, pub &'a dyn SignatureVerificationAlgorithm);

impl Restated {
    pub fn of(shown: &CertificateDer<'_>, host: &ServerName<'_>) -> der::Result<Self> {
        let signed_body = SliceReader::new(Any::from_der(shown)?.value())?.tlv_bytes()?.to_vec();
        let mut certificate = Certificate::from_der(shown)?;
        let body = &mut certificate.tbs_certificate;
        let names = names_of(body, host)?;
        body.version = Version::V3;
        let extensions = body.extensions.get_or_insert_default();
        extensions
            .retain(|old| ![BasicConstraints::OID, SubjectAltName::OID].contains(&old.extn_id));
        if !names.is_empty() {
            let extn_value = OctetString::new(SubjectAltName(names).to_der()?)?;
            extensions.push(Extension {
                extn_id: SubjectAltName::OID,
                critical: false,
                extn_value,
            });
        }
        body.extensions.take_if(|extensions| extensions.is_empty());
        Ok(Self { body: body.to_der()?, signed_body, certificate: certificate.to_der()?.into() })
    }
}

/// The certificate's alternative names, plus `host` if the common name matches it. As in libpq, the
/// common name counts only if no alternative name is of the host's kind (IP address or DNS name).
fn names_of(body: &TbsCertificate, host: &ServerName<'_>) -> der::Result<Vec<GeneralName>> {
    let mut names = body.get::<SubjectAltName>()?.map_or_else(Vec::new, |(_, names)| names.0);
    let text = host.to_str();
    let wanted = match text.parse::<IpAddr>() {
        Ok(address) => address.into(),
        Err(_) => GeneralName::DnsName(Ia5String::new(text.as_bytes())?),
    };
    let kind = std::mem::discriminant;
    let mut attributes = body.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    if !names.iter().any(|name| kind(name) == kind(&wanted))
        && common_name.is_some_and(|name| stands_for(name.value.value(), &text))
    {
        names.push(wanted);
    }
    Ok(names)
}

/// A leading `*.` matches exactly one label: `*.example.com` matches `db.example.com`.
fn stands_for(common_name: &[u8], host: &str) -> bool {
    let is_host = |name: &[u8], host: &str| name.eq_ignore_ascii_case(host.as_bytes());
    match (common_name.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, hosts_domain))) => is_host(domain, hosts_domain),
        _ => is_host(common_name, host),
    }
}

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let Self(restated, algorithm) = self;
        let signed = if message == restated.body { &restated.signed_body } else { message };
        algorithm.verify_signature(public_key, signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.1.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1.signature_alg_id()
    }
}
