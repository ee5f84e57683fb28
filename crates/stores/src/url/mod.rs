//! Store URLs: `scheme://[user:password@]host[:port][,host[:port]][/path][?option=value&...]`.
//!
//! We parse them ourselves because general URL parsers take no list of hosts. They also misread a
//! password that holds `/` or `#`, and then quote it in errors. No error here quotes any part of a URL.

mod parts;
mod postgresql;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use self::parts::{Address, Login, Password, TlsFiles};
use engine::lease::protocol::StoreError;

use self::parts::{UrlParts, address_of, bad};
pub use self::postgresql::{PostgresHost, PostgresUrl, SslMode};

const MAX_BYTES: usize = 4096;
const DEFAULT_FOLDER: &str = "/snowflake_id";
const TLS_OPTIONS: [&str; 3] = ["cacert", "cert", "key"];
/// Where Kubernetes puts the files of a pod's service account.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreUrl {
    Redis(RedisUrl),
    ZooKeeper(ZooKeeperUrl),
    Postgres(PostgresUrl),
    Etcd(EtcdUrl),
    Kubernetes(KubernetesUrl),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedisUrl {
    pub login: Option<Login>,
    pub address: Address,
    pub database: u32,
    pub tls: Option<TlsFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperUrl {
    pub login: Option<Login>,
    pub ensemble: Vec<Address>,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdUrl {
    pub login: Option<Login>,
    pub endpoints: Vec<Address>,
    pub prefix: String,
    pub tls: Option<TlsFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubernetesUrl {
    /// `None` for the API server of the cluster that this pod runs in.
    pub address: Option<Address>,
    pub namespace: String,
    pub token_file: Option<PathBuf>,
    pub tls: TlsFiles,
}

impl FromStr for StoreUrl {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let (scheme, rest) = split_scheme(text)?;
        match scheme.as_str() {
            "redis" | "rediss" | "valkey" | "valkeys" => text.parse().map(Self::Redis),
            "zookeeper" | "zk" => zookeeper(cut(rest)?).map(Self::ZooKeeper),
            "postgresql" | "postgres" => postgresql::parse(rest).map(Self::Postgres),
            "etcd" | "etcds" => etcd(cut(rest)?, scheme == "etcds").map(Self::Etcd),
            "kubernetes" | "k8s" => kubernetes(cut(rest)?).map(Self::Kubernetes),
            _ => Err(bad("it must start with postgresql://, etcd://, etcds://, kubernetes://, \
                          redis://, rediss:// or zookeeper://")),
        }
    }
}

impl FromStr for RedisUrl {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let (scheme, rest) = split_scheme(text)?;
        match scheme.as_str() {
            "redis" | "valkey" => redis(cut(rest)?, false),
            "rediss" | "valkeys" => redis(cut(rest)?, true),
            _ => Err(bad("it must start with redis:// or rediss://")),
        }
    }
}

fn split_scheme(text: &str) -> Result<(String, &str), StoreError> {
    if text.len() > MAX_BYTES {
        return Err(bad(&format!("it is longer than {MAX_BYTES} bytes")));
    }
    let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
    Ok((scheme.to_ascii_lowercase(), rest))
}

/// Ends the login at the last `@`, so that a password needs no escapes except for `%`.
fn cut(text: &str) -> Result<UrlParts<'_>, StoreError> {
    UrlParts::of(text, text.rfind('@'))
}

fn redis(mut parts: UrlParts, has_tls: bool) -> Result<RedisUrl, StoreError> {
    if parts.hosts.contains(',') {
        return Err(bad("Redis takes one host: name the primary"));
    }
    let database = if parts.path.is_empty() { Ok(0) } else { parts.path.parse() };
    let url = RedisUrl {
        login: parts.take_login()?,
        address: address_of(parts.hosts, 6379)?,
        database: database.map_err(|_| bad("the path must be a database's number"))?,
        tls: has_tls.then(|| parts.take_tls_files(TLS_OPTIONS)).transpose()?,
    };
    parts.refuse_other_options("password_file, and for only rediss:// cacert, cert and key")?;
    Ok(url)
}

fn zookeeper(mut parts: UrlParts) -> Result<ZooKeeperUrl, StoreError> {
    let url = ZooKeeperUrl {
        login: login_with_user(&mut parts, "ZooKeeper")?,
        ensemble: parts.addresses(2181)?,
        path: parts.folder(DEFAULT_FOLDER)?,
    };
    parts.refuse_other_options("password_file and no other")?;
    Ok(url)
}

fn etcd(mut parts: UrlParts, has_tls: bool) -> Result<EtcdUrl, StoreError> {
    let url = EtcdUrl {
        login: login_with_user(&mut parts, "etcd")?,
        endpoints: parts.addresses(2379)?,
        prefix: parts.folder(DEFAULT_FOLDER)?,
        tls: has_tls.then(|| parts.take_tls_files(TLS_OPTIONS)).transpose()?,
    };
    parts.refuse_other_options("password_file, and for only etcds:// cacert, cert and key")?;
    Ok(url)
}

fn kubernetes(mut parts: UrlParts) -> Result<KubernetesUrl, StoreError> {
    let namespace = parts.path.to_ascii_lowercase();
    if !is_dns_label(&namespace) {
        return Err(bad("the path must be a namespace, as in kubernetes:///NAMESPACE"));
    }
    if !parts.login.is_empty() {
        return Err(bad("Kubernetes takes no user or password: give token_file, or cert and key"));
    }
    let address = (!parts.hosts.is_empty()).then(|| address_of(parts.hosts, 443)).transpose()?;
    // Default to the pod's service account only if the URL names no host, so that the pod's token
    // is not sent to another server by accident.
    let own = |file| address.is_none().then(|| Path::new(SERVICE_ACCOUNT).join(file));
    let named = parts.take_file("token_file").or_else(|| parts.take_file("password_file"));
    let token_file = named.or_else(|| own("token"));
    let mut tls = parts.take_tls_files(TLS_OPTIONS)?;
    tls.cacert = tls.cacert.or_else(|| own("ca.crt"));
    parts.refuse_other_options("token_file, cacert, cert and key")?;
    Ok(KubernetesUrl { address, namespace, token_file, tls })
}

fn login_with_user(parts: &mut UrlParts, store: &str) -> Result<Option<Login>, StoreError> {
    let login = parts.take_login()?;
    if login.as_ref().is_some_and(|login| login.user.is_empty()) {
        return Err(bad(&format!("{store} takes a user and a password, as in user:password@host")));
    }
    Ok(login)
}

/// Whether `name` is valid as a Kubernetes namespace, or between the dots of an object's name.
pub fn is_dns_label(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name
}
