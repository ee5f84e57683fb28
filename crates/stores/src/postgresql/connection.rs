//! A connection to the first of a URI's hosts that takes writes, which reconnects when needed. Any
//! database role may read its error messages, so they must never hold a password.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use engine::lease::protocol::StoreError;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::config::{self, ChannelBinding, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, NoTls, SimpleQueryMessage, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::passfile;
use crate::tls::{self, Scrutiny};
use crate::url::{PostgresHost, PostgresUrl, SslMode};
use crate::{addresses, files};

pub struct PostgresConnection {
    url: PostgresUrl,
    timeout: Duration,
    /// Dropped after any failure, because a failover may have made another host the primary.
    open: Option<OpenClient>,
}

/// Dropping the runtime closes the socket, even while a statement is unanswered.
struct OpenClient {
    client: Client,
    runtime: Runtime,
}

pub struct PostgresFailure {
    pub error: StoreError,
    pub sql_state: String,
}

impl PostgresConnection {
    /// Connects on first use. `timeout` bounds the attempt on each address, and each transaction.
    pub fn new(url: PostgresUrl, timeout: Duration) -> Self {
        Self { url, timeout, open: None }
    }

    /// Runs `statements` as one transaction, and again if the server had closed the connection. The
    /// transaction is one message, so a client that is cut off leaves no lock behind. It changes no setting
    /// of the session, so a pooler in transaction mode can be used.
    pub fn run(&mut self, statements: &str) -> Result<Vec<SimpleQueryMessage>, PostgresFailure> {
        // Commit synchronously. A backend's crash loses unflushed commits, and we would not notice, because
        // the postmaster's start time, by which we detect lost data, stays the same.
        let transaction = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; \
             SET LOCAL statement_timeout = {}; {statements}; COMMIT",
            self.timeout.as_millis()
        );
        loop {
            let was_kept = self.open.is_some();
            let open = self.open.take().map_or_else(|| self.connect(), Ok)?;
            match self.within_limit(&open.runtime, open.client.simple_query(&transaction))? {
                Ok(messages) => {
                    self.open = Some(open);
                    return Ok(messages);
                }
                Err(error) if was_kept && open.client.is_closed() => drop(error),
                Err(error) => return Err(explain(&error)),
            }
        }
    }

    fn connect(&self) -> Result<OpenClient, PostgresFailure> {
        let mut failures = Vec::new();
        for host in &self.url.hosts {
            let addresses = addresses_of(host).map_err(|error| failures.push(error.into()));
            for address in addresses.unwrap_or_default() {
                match self.connect_to(host, address) {
                    Ok(open) => return Ok(open),
                    Err(failure) => failures.push(failure),
                }
            }
        }
        // A host that is down or a standby is routine, so report any other kind of failure first.
        let is_normal =
            |failure: &PostgresFailure| matches!(failure.error, StoreError::Unreachable(_));
        Err(failures.into_iter().min_by_key(is_normal).expect("a URI has a host"))
    }

    fn connect_to(
        &self,
        host: &PostgresHost,
        address: Option<IpAddr>,
    ) -> Result<OpenClient, PostgresFailure> {
        let mut config = self.config_for(host, address)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::NoClient(error.to_string()))?;
        let mode = if address.is_none() { SslMode::Disable } else { self.url.ssl_mode };
        let mut attempt = |has_tls: bool| -> Result<_, PostgresFailure> {
            if !has_tls {
                config.ssl_mode(config::SslMode::Disable);
                return self.within_limit(&runtime, start(&config, NoTls));
            }
            config.ssl_mode(match mode {
                SslMode::Allow | SslMode::Prefer => config::SslMode::Prefer,
                _ => config::SslMode::Require,
            });
            let scrutiny = match mode {
                SslMode::VerifyFull => Scrutiny::LibpqIssuerAndName,
                SslMode::VerifyCa => Scrutiny::LibpqIssuer,
                _ => Scrutiny::Nothing,
            };
            let tls = MakeRustlsConnect::new(tls::config(&self.url.tls, scrutiny)?);
            self.within_limit(&runtime, start(&config, tls))
        };
        let starts_with_tls = !matches!(mode, SslMode::Disable | SslMode::Allow);
        let mut client = attempt(starts_with_tls)?;
        // As libpq does, switch TLS on or off and try again if the server refused the login. Unlike
        // libpq, never fall back to plain text after a failed handshake: the server may only have a
        // key or cipher that rustls lacks, and libpq would have encrypted that connection.
        let refusal = client.as_ref().err().and_then(Error::code).map(SqlState::code);
        if matches!(
            (mode, refusal),
            (SslMode::Prefer, Some("28000")) | (SslMode::Allow, Some("28000" | "28P01"))
        ) {
            client = attempt(!starts_with_tls)?;
        }
        Ok(OpenClient { client: client.map_err(|error| explain(&error))?, runtime })
    }

    fn config_for(
        &self,
        host: &PostgresHost,
        address: Option<IpAddr>,
    ) -> Result<Config, StoreError> {
        let PostgresUrl { user, database, application_name, .. } = &self.url;
        let mut config = Config::new();
        // Replace a malformed name by the address unless the name is verified: TLS needs a valid one.
        let is_malformed = tls::server_name(&host.name).is_err();
        let stand_in = address.filter(|_| is_malformed && self.url.ssl_mode != SslMode::VerifyFull);
        config.host(stand_in.map_or_else(|| host.name.clone(), |address| address.to_string()));
        config.port(host.port).user(user).dbname(database);
        config
            .application_name(application_name)
            .target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.channel_binding(match self.url.channel_binding {
            Some(true) => ChannelBinding::Require,
            Some(false) => ChannelBinding::Disable,
            None => ChannelBinding::Prefer,
        });
        if let Some(address) = address {
            config.hostaddr(address);
        }
        if let Some(options) = &self.url.options {
            config.options(options);
        }
        let password = match (&self.url.password, &self.url.passfile) {
            (Some(password), _) => Some(files::password(password)?),
            (None, Some(file)) => {
                let wanted = [host.name.as_str(), &host.port.to_string(), database, user];
                passfile::find(&files::text("passfile", file)?, wanted)
            }
            (None, None) => None,
        };
        if let Some(password) = password {
            config.password(password);
        }
        Ok(config)
    }

    fn within_limit<T>(
        &self,
        runtime: &Runtime,
        work: impl Future<Output = T>,
    ) -> Result<T, PostgresFailure> {
        let outcome = runtime.block_on(async { tokio::time::timeout(self.timeout, work).await });
        outcome.map_err(|_| StoreError::timed_out("PostgreSQL", self.timeout).into())
    }
}

/// `None` stands for a Unix socket. We look the name up ourselves to give each address its own time
/// limit. In tokio-postgres, an address that hangs would use up the time for all of them.
fn addresses_of(host: &PostgresHost) -> Result<Vec<Option<IpAddr>>, StoreError> {
    if host.address.is_some() || host.name.starts_with('/') {
        return Ok(vec![host.address]);
    }
    let found = addresses::resolve(&host.name, host.port);
    let found = found.map_err(|error| StoreError::Unreachable(error.to_string()))?;
    Ok(found.iter().map(|address| Some(address.ip())).collect())
}

async fn start<Tls>(config: &Config, tls: Tls) -> Result<Client, Error>
where
    Tls: MakeTlsConnect<Socket, Stream: Send + 'static>,
{
    let (client, connection) = config.connect(tls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn explain(error: &Error) -> PostgresFailure {
    let sql_state = error.code().map_or("", |code| code.code()).to_owned();
    let words = match (error.as_db_error(), error.source()) {
        (Some(reported), _) => reported.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    };
    let error = match sql_state.as_str() {
        // Hide the server's message, which quotes the role's name. That may be a misplaced password.
        "28P01" => StoreError::Denied("PostgreSQL refused the role or password".into()),
        "28000" => StoreError::Denied("PostgreSQL's pg_hba.conf does not admit the role".into()),
        "42501" | "3F000" => StoreError::Denied(words),
        "" if words.contains("password missing") => {
            StoreError::Denied("PostgreSQL wants a password".into())
        }
        "" if words.contains("HandshakeFailure") => StoreError::Unreachable(format!(
            "{words}; the server must offer TLS 1.2 or later, with a key of RSA, P-256, P-384 or Ed25519"
        )),
        "" | "53300" => StoreError::Unreachable(words),
        code if code.starts_with("08") || code.starts_with("57") => StoreError::Unreachable(words),
        _ => StoreError::Unusable(words),
    };
    PostgresFailure { error, sql_state }
}

impl From<StoreError> for PostgresFailure {
    fn from(error: StoreError) -> Self {
        Self { error, sql_state: String::new() }
    }
}

impl From<PostgresFailure> for StoreError {
    fn from(failure: PostgresFailure) -> Self {
        failure.error
    }
}
