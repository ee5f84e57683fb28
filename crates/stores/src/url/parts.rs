//! The parts that all stores' URLs have: a login, hosts, a path and options.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;

use engine::lease::protocol::StoreError;
use percent_encoding::percent_decode_str;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    /// Empty for Redis's default user.
    pub user: String,
    pub password: Password,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Password {
    Typed(String),
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

/// The PEM files for TLS. Their options have the same names as in `redis-cli` and `etcdctl`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsFiles {
    /// The authorities to trust in place of the system's.
    pub cacert: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// The text after `scheme://`, split into parts that each store then interprets in its own way.
pub struct UrlParts<'a> {
    pub login: &'a str,
    pub hosts: &'a str,
    pub path: &'a str,
    options: BTreeMap<String, String>,
}

impl<'a> UrlParts<'a> {
    /// `login_end` is the position of the @ that ends the login.
    pub fn of(text: &'a str, login_end: Option<usize>) -> Result<Self, StoreError> {
        let (login, rest) = login_end.map_or(("", text), |at| (&text[..at], &text[at + 1..]));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut options = BTreeMap::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or_default();
            options.insert(name.trim().to_ascii_lowercase().replace('-', "_"), decode(value)?);
        }
        Ok(Self { login, hosts: hosts.trim(), path: path.trim_matches('/'), options })
    }

    /// Removes an option, so that [`Self::refuse_other_options`] does not find it.
    pub fn take(&mut self, option: &str) -> Option<String> {
        self.options.remove(option)
    }

    pub fn take_file(&mut self, option: &str) -> Option<PathBuf> {
        self.take(option).map(PathBuf::from)
    }

    pub fn refuse_other_options(&self, known: &str) -> Result<(), StoreError> {
        if self.options.is_empty() { Ok(()) } else { Err(bad(&format!("the options are {known}"))) }
    }

    pub fn take_login(&mut self) -> Result<Option<Login>, StoreError> {
        let file = self.take_file("password_file");
        // As in redis-cli, a login without a colon is a password. With `password_file` it is the user.
        let single = if file.is_some() { (self.login, "") } else { ("", self.login) };
        let (user, typed) = self.login.split_once(':').unwrap_or(single);
        let (user, password) = (decode(user)?, password_of(decode(typed)?, file)?);
        let is_given = !user.is_empty() || password.is_some();
        let password = password.unwrap_or(Password::Typed(String::new()));
        Ok(is_given.then_some(Login { user, password }))
    }

    /// `names` are those of the options for the authorities, the certificate and the key.
    pub fn take_tls_files(&mut self, names: [&str; 3]) -> Result<TlsFiles, StoreError> {
        let [cacert, cert, key] = names.map(|name| self.take_file(name));
        if cert.is_some() != key.is_some() {
            return Err(bad(&format!("the options {} and {} go together", names[1], names[2])));
        }
        Ok(TlsFiles { cacert, identity: cert.zip(key) })
    }

    pub fn addresses(&self, default_port: u16) -> Result<Vec<Address>, StoreError> {
        self.hosts.split(',').map(|host| address_of(host, default_port)).collect()
    }

    /// The URL's path in the form `/a/b`, or `default` if the path is empty.
    pub fn folder(&self, default: &str) -> Result<String, StoreError> {
        let mut path = String::new();
        for name in decode(self.path)?.split('/').filter(|name| !name.is_empty()) {
            if matches!(name, "." | "..") || name.contains(char::is_control) {
                return Err(bad("the path may hold no \".\", \"..\" or control character"));
            }
            path = format!("{path}/{name}");
        }
        Ok(if path.is_empty() { default.into() } else { path })
    }
}

pub fn password_of(typed: String, file: Option<PathBuf>) -> Result<Option<Password>, StoreError> {
    match (typed.is_empty(), file) {
        (true, file) => Ok(file.map(Password::File)),
        (false, None) => Ok(Some(Password::Typed(typed))),
        (false, Some(_)) => Err(bad("give a password or password_file, not both")),
    }
}

pub fn address_of(text: &str, default_port: u16) -> Result<Address, StoreError> {
    let text = text.trim();
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let is_name = |host: &str| {
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => ip,
        None if is_name(host) => host,
        _ => return Err(bad("a host must be a name, an IPv4 address or a bracketed IPv6 address")),
    };
    Ok(Address { host: host.to_ascii_lowercase(), port: port.map_or(Ok(default_port), port_of)? })
}

pub fn port_of(text: &str) -> Result<u16, StoreError> {
    let port = text.trim().parse().ok().filter(|&port| port != 0);
    port.ok_or_else(|| bad("a port must be a number from 1 to 65535"))
}

pub fn decode(text: &str) -> Result<String, StoreError> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| bad("an escape is not UTF-8: write a percent sign as %25"))?.into())
}

pub fn bad(why: &str) -> StoreError {
    StoreError::BadUrl(why.into())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}
