//! The PostgreSQL store's use of TLS, compared with what libpq does with the same URI.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;

use harness::{
    Certificates, Config, PostgresStore, STORE_NAME, Server, Store, unprivileged, write_file,
};

use self::Outcome::{Clear, Encrypted, Refused};

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Encrypted,
    Clear,
    Refused,
}

struct Trial {
    store: PostgresStore,
    files: Certificates,
    /// `snowflake_id_stores`. Asking it directly takes a tenth of the time of a reload.
    program: PathBuf,
}

impl Trial {
    fn start() -> Self {
        let files = Certificates::issue();
        let config = PostgresStore::config().set("ssl_ca_file", &files.path("authority"));
        let folder = "SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'";
        let program = PathBuf::from(Server::start().connect().text(folder));
        let program = program.join("snowflake_id_stores");
        Self { store: PostgresStore::start_with(config), files, program }
    }

    fn set(&self, name: &str, value: &str) {
        self.store.connect().run(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.store.server.reload();
    }

    fn serve(&self, certificate: &str) {
        self.set("ssl_cert_file", &self.files.path(certificate));
        self.set("ssl_key_file", &self.files.path(&format!("{certificate}.key")));
        self.set("ssl", "on");
    }

    fn admit(&self, rule: &str) {
        let rules = format!("local all all trust\n{rule}\n");
        fs::write(self.store.server.data_dir().join("pg_hba.conf"), rules).unwrap();
        self.store.server.reload();
    }

    fn uri(&self, options: &str) -> String {
        let port = self.store.port();
        format!(
            "postgresql://snowflake:PASSWORD@{STORE_NAME}:{port}/leases?hostaddr=127.0.0.1&{options}"
        )
    }

    fn libpq(&self, options: &str) -> Outcome {
        let mut psql = self.store.server.tool("psql");
        psql.env("HOME", self.store.server.dir()).args(["-XAtw", &self.uri(options), "-c"]);
        let printed = psql.arg("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").output();
        outcome_of(String::from_utf8(printed.unwrap().stdout).unwrap().trim())
    }

    fn ours(&self, options: &str) -> Outcome {
        let name = format!("ours{}", fastrand::u64(..));
        let url = self.uri(&format!("{options}&application_name={name}"));
        let mut program = unprivileged(&self.program);
        let mut program = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let applicant =
            r#"{"namespace":"n","datacenter":0,"token":"t","label":"l","ttl_ms":30000}"#;
        let job = format!(r#"{{"Lease":{{"url":"{url}","applicant":{applicant}}}}}"#);
        writeln!(program.stdin.as_ref().unwrap(), "{job}\n\"Look\"").unwrap();
        let reply = BufReader::new(program.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
        let ssl = self.store.connect().text(&format!(
            "SELECT ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid)
             WHERE application_name = '{name}' AND {}",
            reply.contains("Looked")
        ));
        println!("{options}: {reply}");
        assert!(program.wait().unwrap().success());
        outcome_of(&ssl)
    }

    #[track_caller]
    fn both(&self, options: &str, expected: Outcome) {
        assert_eq!([self.libpq(options), self.ours(options)], [expected; 2], "{options}");
    }

    fn trusting(&self, mode: &str, authority: &str) -> String {
        format!("sslmode={mode}&sslrootcert={}", self.files.path(authority))
    }
}

fn outcome_of(ssl: &str) -> Outcome {
    match ssl {
        "t" => Encrypted,
        "f" => Clear,
        _ => Refused,
    }
}

#[test]
fn every_sslmode_keeps_tls_where_libpq_does_with_a_certificate_of_version_1() {
    let trial = Trial::start();
    trial.files.make("stranger", "/CN=stranger", &[]);
    trial.files.make_version_1("old", STORE_NAME, "authority");
    for (mode, expected) in MODES.into_iter().zip([Clear, Clear, Clear, Refused, Refused, Refused])
    {
        trial.both(&trial.trusting(mode, "authority"), expected);
    }

    trial.serve("old");
    let with_none = [Clear, Clear, Encrypted, Encrypted, Refused, Refused];
    let with_issuer = [Clear, Clear, Encrypted, Encrypted, Encrypted, Encrypted];
    for (index, mode) in MODES.into_iter().enumerate() {
        trial.both(&format!("sslmode={mode}"), with_none[index]);
        trial.both(&trial.trusting(mode, "authority"), with_issuer[index]);
    }
    for mode in ["require", "verify-ca", "verify-full"] {
        trial.both(&trial.trusting(mode, "stranger"), Refused);
    }
    let doubted = trial.trusting("prefer", "stranger");
    assert_eq!([trial.libpq(&doubted), trial.ours(&doubted)], [Clear, Encrypted]);

    trial.set("ssl_max_protocol_version", "TLSv1.2");
    trial.both("sslmode=prefer", Encrypted);
    trial.both(&trial.trusting("verify-full", "authority"), Encrypted);
}

#[test]
fn a_certificate_is_trusted_where_libpq_trusts_it_and_nowhere_else() {
    let trial = Trial::start();
    let (files, own) = (&trial.files, format!("/CN={STORE_NAME}"));
    files.make("impostor", "/CN=authority", &[]);
    files.make_signed("intermediate", "/CN=intermediate", &[]);
    files.make_signed("fenced", "/CN=fenced", &["nameConstraints=permitted;DNS:elsewhere.test"]);
    files.make_signed("marked", &own, &[]);
    files.make_signed("by-address", &own, &["subjectAltName=IP:127.0.0.1"]);
    files.make_signed("renamed", &own, &["subjectAltName=DNS:other.test"]);
    files.make_version_1("wildcard", "*.test", "authority");
    files.make_version_1("misnamed", "other.test", "authority");
    for issuer in ["impostor", "intermediate", "fenced", "client"] {
        files.make_version_1(&format!("of-{issuer}"), STORE_NAME, issuer);
    }
    for (certificate, by_issuer, by_name) in [
        ("server", Encrypted, Encrypted),
        ("marked", Encrypted, Encrypted),
        ("by-address", Encrypted, Encrypted),
        ("wildcard", Encrypted, Encrypted),
        ("of-intermediate", Encrypted, Encrypted),
        ("renamed", Encrypted, Refused),
        ("misnamed", Encrypted, Refused),
        ("of-impostor", Refused, Refused),
        ("of-fenced", Refused, Refused),
        ("of-client", Refused, Refused),
    ] {
        println!("the server shows {certificate}");
        trial.serve(certificate);
        trial.both(&trial.trusting("verify-ca", "authority"), by_issuer);
        trial.both(&trial.trusting("verify-full", "authority"), by_name);
    }

    // A certificate lasts for 30 days. The program with the clients has the server's clock.
    trial.serve("wildcard");
    let late = Config::leased(&trial.uri(&trial.trusting("verify-ca", "authority")));
    let late = late.clock("+90d").start();
    late.replace_lease_worker();
    late.shows_lease_error("certificate expired");
}

#[test]
fn a_handshake_that_only_libpq_can_make_is_not_done_without() {
    let trial = Trial::start();
    trial.serve("server");
    trial.set("ssl_ecdh_curve", "secp521r1");
    trial.set("ssl_min_protocol_version", "TLSv1.3");
    assert_eq!([trial.libpq("sslmode=prefer"), trial.ours("sslmode=prefer")], [Encrypted, Refused]);
    Config::leased(&trial.uri("")).start().shows_lease_error("the server must offer");
}

#[test]
fn an_address_is_reached_with_tls_whatever_its_host_is_called() {
    let trial = Trial::start();
    trial.serve("server");
    for options in ["host=/tmp&sslmode=require", "host=/tmp", "host=store.1"] {
        trial.both(options, Encrypted);
    }
    trial.both(&format!("host=/tmp&{}", trial.trusting("verify-full", "authority")), Refused);
}

#[test]
fn pg_hba_conf_decides_between_tls_and_none_as_it_does_for_libpq() {
    let trial = Trial::start();
    trial.files.make_version_1("role", "snowflake", "authority");
    trial.serve("server");
    let [cert, key] = ["role", "role.key"].map(|name| trial.files.path(name));
    for (rule, expected) in [
        ("hostssl all all all scram-sha-256", [Refused, Encrypted, Encrypted, Encrypted]),
        ("hostnossl all all all scram-sha-256", [Clear, Clear, Clear, Refused]),
        ("hostssl all all all cert", [Refused, Encrypted, Encrypted, Encrypted]),
    ] {
        trial.admit(rule);
        for (mode, expected) in MODES.into_iter().zip(expected) {
            trial.both(&format!("sslmode={mode}&sslcert={cert}&sslkey={key}"), expected);
        }
    }
}

#[test]
fn a_system_without_authorities_is_named() {
    let (store, files) = (PostgresStore::start(), Certificates::issue());
    let bundle = files.path("empty");
    write_file(bundle.as_ref(), "");
    let config = Config::leased(&format!("{}&sslrootcert=system", store.url()));
    let config = config.variable("SSL_CERT_FILE", &bundle).variable("SSL_CERT_DIR", "");
    config.start().shows_lease_error("install ca-certificates");
}
