//! Throwaway certificates for 127.0.0.1, and files that hold secrets.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::process::{output, scratch_dir, unprivileged};

const FOR_LOOPBACK: &str = "subjectAltName=IP:127.0.0.1";

/// The certificate called `name` is the file `name`, and its key is `name.key`.
pub struct Certificates(TempDir);

impl Certificates {
    /// An `authority`, and a `server` and a `client` that it has signed.
    pub fn issue() -> Self {
        let files = Self(scratch_dir());
        files.make("authority", "/CN=authority", &[]);
        let (authority, key) = (files.path("authority"), files.path("authority.key"));
        let signed = ["-CA", &authority, "-CAkey", &key, "-addext", FOR_LOOPBACK];
        let signed = [&signed[..], &["-addext", "basicConstraints=CA:FALSE"]].concat();
        // etcd's gateway refuses a client certificate with a common name.
        for name in ["server", "client"] {
            files.make(name, &format!("/O={name}"), &signed);
        }
        files
    }

    /// With no `options`, this is self-signed, lists no name and is marked as an authority.
    pub fn make(&self, name: &str, subject: &str, options: &[&str]) {
        let mut openssl = unprivileged("openssl");
        openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
        openssl.args(["-subj", subject, "-out", &self.path(name)]);
        output(openssl.args(["-keyout", &self.path(&format!("{name}.key"))]).args(options));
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
