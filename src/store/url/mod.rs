//! Store URLs: `scheme://[user:password@]host[:port][,host[:port]][/path][?option=value&...]`.
//!
//! General URL parsers take no list of hosts, and read a password that holds `/` or `#` as a host
//! and a path, which their errors then quote. No error here quotes any part of the URL.

#[cfg(test)]
mod tests;

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::engine::lease::protocol::StoreError;

const MAX_BYTES: usize = 4096;
const REDIS_PORT: u16 = 6379;
const ZOOKEEPER_PORT: u16 = 2181;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreUrl {
    Redis(RedisUrl),
    ZooKeeper(ZooKeeperUrl),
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
    /// Empty for the root. Otherwise it starts with a slash, and ends with none.
    pub path: String,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    /// Empty for Redis's default user.
    pub user: String,
    pub password: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

/// PEM files, named as `redis-cli` names them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsFiles {
    /// The authorities to trust in place of the system's.
    pub cacert: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Copy)]
enum Scheme {
    Redis { tls: bool },
    ZooKeeper,
}

/// A URL that is cut up, but not yet understood.
struct UrlParts<'a> {
    scheme: Option<Scheme>,
    login: Option<Login>,
    hosts: &'a str,
    path: &'a str,
    options: &'a str,
}

impl FromStr for StoreUrl {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let parts = UrlParts::of(text)?;
        match parts.scheme {
            Some(Scheme::Redis { tls }) => parts.redis(tls).map(Self::Redis),
            Some(Scheme::ZooKeeper) => parts.zookeeper().map(Self::ZooKeeper),
            None => Err(bad("it must start with redis://, rediss:// or zookeeper://")),
        }
    }
}

impl FromStr for RedisUrl {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let parts = UrlParts::of(text)?;
        match parts.scheme {
            Some(Scheme::Redis { tls }) => parts.redis(tls),
            _ => Err(bad("it must start with redis:// or rediss://")),
        }
    }
}

impl<'a> UrlParts<'a> {
    fn of(text: &'a str) -> Result<Self, StoreError> {
        if text.len() > MAX_BYTES {
            return Err(bad(&format!("it is longer than {MAX_BYTES} bytes")));
        }
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "redis" | "valkey" => Some(Scheme::Redis { tls: false }),
            "rediss" | "valkeys" => Some(Scheme::Redis { tls: true }),
            "zookeeper" | "zk" => Some(Scheme::ZooKeeper),
            _ => None,
        };
        // At the last @, so that a password may hold any character but % unescaped.
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        Ok(Self { scheme, login: login_of(login)?, hosts, path: path.trim_matches('/'), options })
    }

    fn redis(self, tls: bool) -> Result<RedisUrl, StoreError> {
        if self.hosts.contains(',') {
            return Err(bad("Redis takes one host: name the primary"));
        }
        if !tls && !self.options.is_empty() {
            return Err(bad("only rediss:// takes options"));
        }
        let database = if self.path.is_empty() { Ok(0) } else { self.path.parse() };
        Ok(RedisUrl {
            login: self.login,
            address: address_of(self.hosts, REDIS_PORT)?,
            database: database.map_err(|_| bad("the path must be a database's number"))?,
            tls: tls.then(|| tls_files_of(self.options)).transpose()?,
        })
    }

    fn zookeeper(self) -> Result<ZooKeeperUrl, StoreError> {
        if !self.options.is_empty() {
            return Err(bad("only rediss:// takes options"));
        }
        if self.login.as_ref().is_some_and(|login| login.user.is_empty()) {
            return Err(bad("ZooKeeper takes a user and a password, as in user:password@host"));
        }
        let hosts = self.hosts.split(',').map(|host| address_of(host, ZOOKEEPER_PORT));
        let ensemble = hosts.collect::<Result<_, _>>()?;
        let mut path = String::new();
        for name in decode(self.path)?.split('/').filter(|name| !name.is_empty()) {
            if matches!(name, "." | "..") || name.contains(char::is_control) {
                return Err(bad("the path may hold no \".\", \"..\" or control character"));
            }
            path = format!("{path}/{name}");
        }
        Ok(ZooKeeperUrl { login: self.login, ensemble, path })
    }
}

fn login_of(text: &str) -> Result<Option<Login>, StoreError> {
    // Like redis-cli, take a single word as the password.
    let (user, password) = text.split_once(':').unwrap_or(("", text));
    let login = Login { user: decode(user)?, password: decode(password)? };
    Ok((!user.is_empty() || !password.is_empty()).then_some(login))
}

fn address_of(text: &str, default_port: u16) -> Result<Address, StoreError> {
    let text = text.trim();
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, port.parse().unwrap_or(0)),
        _ => (text, default_port),
    };
    let is_name = |host: &str| {
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => ip,
        None if is_name(host) => host,
        _ => return Err(bad("a host must be a name, an IPv4 address or a bracketed IPv6 address")),
    };
    if port == 0 {
        return Err(bad("a port must be a number from 1 to 65535"));
    }
    Ok(Address { host: host.to_ascii_lowercase(), port })
}

fn tls_files_of(options: &str) -> Result<TlsFiles, StoreError> {
    let (mut cacert, mut cert, mut key) = (None, None, None);
    for option in options.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or_default();
        let file = match name.to_ascii_lowercase().as_str() {
            "cacert" => &mut cacert,
            "cert" => &mut cert,
            "key" => &mut key,
            _ => return Err(bad("the options are cacert=FILE, cert=FILE and key=FILE")),
        };
        *file = Some(PathBuf::from(decode(value)?));
    }
    if cert.is_some() != key.is_some() {
        return Err(bad("the options cert and key go together"));
    }
    Ok(TlsFiles { cacert, identity: cert.zip(key) })
}

fn decode(text: &str) -> Result<String, StoreError> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| bad("an escape is not UTF-8: write a percent sign as %25"))?.into())
}

fn bad(why: &str) -> StoreError {
    StoreError::BadUrl(why.into())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("user", &self.user).finish_non_exhaustive()
    }
}
