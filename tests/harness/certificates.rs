//! Throwaway certificates for 127.0.0.1, and files that hold secrets.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::process::{output, scratch_dir, unprivileged};

/// A name that the certificates list beside 127.0.0.1. No name server knows it.
pub const STORE_NAME: &str = "store.test";
const NEW_KEY: &str = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";

/// The certificate called `name` is the file `name`, and its key is `name.key`.
pub struct Certificates(TempDir);

impl Certificates {
    /// An `authority`, and a `server` and a `client` that it has signed.
    pub fn issue() -> Self {
        let files = Self(scratch_dir());
        files.make("authority", "/CN=authority", &[]);
        let names = format!("subjectAltName=IP:127.0.0.1,DNS:{STORE_NAME}");
        // etcd's gateway refuses a client certificate with a common name.
        for name in ["server", "client"] {
            files.make_signed(name, &format!("/O={name}"), &[&names, "basicConstraints=CA:FALSE"]);
        }
        files
    }

    /// With no `options`, this is self-signed, lists no name and is marked as an authority.
    pub fn make(&self, name: &str, subject: &str, options: &[&str]) {
        output(self.request(name, subject).arg("-x509").args(options));
    }

    /// Signed by `authority`, and marked as an authority too unless `extensions` say otherwise.
    pub fn make_signed(&self, name: &str, subject: &str, extensions: &[&str]) {
        let mut openssl = self.request(name, subject);
        openssl.arg("-x509").args(self.signed_by("authority"));
        output(openssl.args(extensions.iter().flat_map(|extension| ["-addext", extension])));
    }

    /// As PostgreSQL's manual makes one. The issuer's certificate follows it in the file.
    pub fn make_version_1(&self, name: &str, common_name: &str, issuer: &str) {
        let (file, subject) = (self.path(name), format!("/CN={common_name}"));
        // From OpenSSL 3.2 on, only this option makes version 1.
        let mut direct = self.request(name, &subject);
        direct.args(["-x509v1", "-config", "/dev/null"]).args(self.signed_by(issuer));
        if !direct.output().unwrap().status.success() {
            output(&mut self.request(name, &subject));
            let mut sign = unprivileged("openssl");
            output(
                sign.args(["x509", "-req", "-in", &file, "-out", &file])
                    .args(self.signed_by(issuer)),
            );
        }
        let text = output(unprivileged("openssl").args(["x509", "-text", "-in", &file]));
        assert!(text.contains("Version: 1 "), "{text}");
        let chain = [&file, &self.path(issuer)].map(|file| fs::read_to_string(file).unwrap());
        write_file(file.as_ref(), &chain.concat());
    }

    fn request(&self, name: &str, subject: &str) -> Command {
        let mut openssl = unprivileged("openssl");
        openssl.arg("req").args(NEW_KEY.split(' ')).args(["-subj", subject]);
        openssl.args(["-out", &self.path(name), "-keyout", &self.path(&format!("{name}.key"))]);
        openssl
    }

    fn signed_by(&self, issuer: &str) -> [String; 4] {
        ["-CA".into(), self.path(issuer), "-CAkey".into(), self.path(&format!("{issuer}.key"))]
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// The options of a URL that trusts `cacert` and shows the client's certificate.
    pub fn url_options(&self, cacert: &str) -> String {
        let [cacert, cert, key] = [cacert, "client", "client.key"].map(|name| self.path(name));
        format!("cacert={cacert}&cert={cert}&key={key}")
    }
}

/// Replaces a file in a scratch folder at one stroke, and lets the servers' account read it.
pub fn write_file(file: &Path, text: &str) {
    let next = file.with_extension("next");
    fs::write(&next, text).unwrap();
    fs::set_permissions(&next, PermissionsExt::from_mode(0o644)).unwrap();
    fs::rename(next, file).unwrap();
}
