//! PostgreSQL's URIs, in libpq's syntax. Unlike libpq, we take no defaults from the environment or
//! the home folder, because those are meant for the server that leases and not for its store.

use std::net::IpAddr;
use std::path::PathBuf;

use engine::lease::protocol::StoreError;

use super::parts::{Password, TlsFiles, UrlParts, address_of, bad, decode, password_of, port_of};

const DEFAULT_PORT: u16 = 5432;
/// Options of libpq that we accept and ignore. We set our own time limits and try the hosts in
/// order, and ignoring these options never makes a connection less secure.
const IGNORED: [&str; 12] = [
    "client_encoding",
    "connect_timeout",
    "fallback_application_name",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "sslcompression",
    "sslsni",
    "target_session_attrs",
    "tcp_user_timeout",
];
const KNOWN: &str = "host, hostaddr, port, dbname, user, password, password_file, passfile, \
    options, application_name, sslmode, sslrootcert, sslcert, sslkey, channel_binding, \
    target_session_attrs and those for time limits";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostgresUrl {
    pub hosts: Vec<PostgresHost>,
    pub user: String,
    pub password: Option<Password>,
    /// A file of passwords in the format of `.pgpass`.
    pub passfile: Option<PathBuf>,
    pub database: String,
    pub options: Option<String>,
    pub application_name: String,
    pub ssl_mode: SslMode,
    pub tls: TlsFiles,
    /// `Some(true)` requires channel binding, `Some(false)` disables it, and `None` uses it if offered.
    pub channel_binding: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostgresHost {
    /// A name, an IP address, or the folder of a Unix socket.
    pub name: String,
    pub address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// `text` is what follows the scheme.
pub fn parse(text: &str) -> Result<PostgresUrl, StoreError> {
    // As in libpq, an option may hold an @, so the login ends before the path and the options.
    let authority = text.split(['/', '?']).next().unwrap_or_default();
    let mut parts = UrlParts::of(text, authority.rfind('@'))?;
    if parts.path.contains('@') {
        return Err(bad("in a password write / as %2F and ? as %3F, and in a name @ as %40"));
    }
    let (user, typed) = parts.login.split_once(':').unwrap_or((parts.login, ""));
    let user = parts.take("user").map_or_else(|| decode(user), Ok)?;
    let typed = parts.take("password").map_or_else(|| decode(typed), Ok)?;
    let database = parts.take("dbname").map_or_else(|| decode(parts.path), Ok)?;
    let hosts = hosts(&mut parts)?;
    if user.is_empty() {
        return Err(bad("it must name a role, as in postgresql://ROLE@HOST/DATABASE"));
    }
    let (ssl_mode, tls) = tls(&mut parts)?;
    let url = PostgresUrl {
        hosts,
        password: password_of(typed, parts.take_file("password_file"))?,
        passfile: parts.take_file("passfile"),
        database: if database.is_empty() { user.clone() } else { database },
        user,
        options: parts.take("options"),
        application_name: parts.take("application_name").unwrap_or_else(|| "snowflake_id".into()),
        ssl_mode,
        tls,
        channel_binding: match keyword(&mut parts, "channel_binding").as_deref() {
            None | Some("prefer") => None,
            Some("require") => Some(true),
            Some("disable") => Some(false),
            Some(_) => return Err(bad("channel_binding must be disable, prefer or require")),
        },
    };
    if keyword(&mut parts, "gssencmode").is_some_and(|mode| mode == "require") {
        return Err(bad("GSSAPI is not supported"));
    }
    for option in IGNORED {
        parts.take(option);
    }
    parts.refuse_other_options(KNOWN)?;
    Ok(url)
}

fn keyword(parts: &mut UrlParts, option: &str) -> Option<String> {
    parts.take(option).map(|word| word.trim().to_ascii_lowercase())
}

fn hosts(parts: &mut UrlParts) -> Result<Vec<PostgresHost>, StoreError> {
    let list = |text: String| text.split(',').map(|item| item.trim().to_owned()).collect();
    let [names, addresses, ports]: [Option<Vec<String>>; 3] =
        ["host", "hostaddr", "port"].map(|option| parts.take(option).map(list));
    let typed = parts.hosts.split(',').map(typed_host).collect::<Result<Vec<_>, _>>()?;
    let (typed_names, typed_ports): (Vec<_>, Vec<_>) = typed.into_iter().unzip();

    let has_name = |names: &Vec<String>| names.iter().all(|name| !name.is_empty());
    let names = Some(names.unwrap_or(typed_names)).filter(has_name).or_else(|| addresses.clone());
    let names = names.ok_or_else(|| bad("it must name a host, or a socket's folder as host="))?;
    let port = |text: &String| if text.is_empty() { Ok(DEFAULT_PORT) } else { port_of(text) };
    let ports = ports.map_or(Ok(typed_ports), |ports| ports.iter().map(port).collect())?;
    let has_each = |count| count == names.len();
    if !(ports.len() == 1 || has_each(ports.len())) || !addresses.iter().all(|a| has_each(a.len()))
    {
        return Err(bad("port and hostaddr must have one entry for each host"));
    }
    let host = |(index, name): (usize, &String)| {
        let address = addresses.as_ref().map(|all| all[index].parse()).transpose();
        let address = address.map_err(|_| bad("hostaddr must be an IP address"))?;
        Ok(PostgresHost { name: name.clone(), address, port: ports[index % ports.len()] })
    };
    names.iter().enumerate().map(host).collect()
}

/// Parses one `host[:port]`. The host may be empty, or be the percent-encoded folder of a Unix socket.
fn typed_host(text: &str) -> Result<(String, u16), StoreError> {
    let text = decode(text.trim())?;
    if text.is_empty() || text.starts_with(['/', ':']) {
        let Some((name, port)) = text.rsplit_once(':') else { return Ok((text, DEFAULT_PORT)) };
        return Ok((name.into(), port_of(port)?));
    }
    address_of(&text, DEFAULT_PORT).map(|address| (address.host, address.port))
}

fn tls(parts: &mut UrlParts) -> Result<(SslMode, TlsFiles), StoreError> {
    let mut files = parts.take_tls_files(["sslrootcert", "sslcert", "sslkey"])?;
    let trusts_system = files.cacert.take_if(|file| file.as_os_str() == "system").is_some();
    let as_in_jdbc = match keyword(parts, "ssl").as_deref() {
        None | Some("false") => false,
        Some("true") => true,
        Some(_) => return Err(bad("ssl must be true or false")),
    };
    let is_direct = keyword(parts, "sslnegotiation").is_some_and(|word| word == "direct");
    let mode = match keyword(parts, "sslmode").or(as_in_jdbc.then(|| "require".into())).as_deref() {
        None | Some("verify-full") if trusts_system => SslMode::VerifyFull,
        _ if trusts_system => return Err(bad("sslrootcert=system needs sslmode=verify-full")),
        Some("disable") => SslMode::Disable,
        Some("allow") => SslMode::Allow,
        None | Some("prefer") => SslMode::Prefer,
        Some("require" | "verify-ca") if files.cacert.is_some() => SslMode::VerifyCa,
        Some("require") => SslMode::Require,
        Some("verify-ca") => return Err(bad("sslmode=verify-ca needs sslrootcert=FILE")),
        Some("verify-full") => SslMode::VerifyFull,
        Some(_) => {
            return Err(bad(
                "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    if (as_in_jdbc || is_direct)
        && matches!(mode, SslMode::Disable | SslMode::Allow | SslMode::Prefer)
    {
        return Err(bad("ssl=true and sslnegotiation=direct need sslmode=require or stricter"));
    }
    Ok((mode, files))
}
