//! A connection to the first host of a URI that takes writes. It comes back by itself, and any role
//! may read its errors.

use std::error::Error as _;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio_postgres::config::{self, ChannelBinding, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, NoTls, SimpleQueryMessage, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::passfile;
use crate::engine::lease::protocol::StoreError;
use crate::store::clients::files;
use crate::store::clients::tls::{self, Scrutiny};
use crate::store::url::{PostgresHost, PostgresUrl, SslMode};

pub struct PostgresConnection {
    url: PostgresUrl,
    timeout: Duration,
    /// It is kept only after a success, since after a failover another host may be the primary.
    open: Option<OpenClient>,
}

/// Dropping the runtime closes the socket, even while a statement is unanswered.
struct OpenClient {
    client: Client,
    runtime: Runtime,
}

/// What went wrong, and the server's SQLSTATE if it gave one.
pub struct PostgresFailure {
    pub error: StoreError,
    pub sql_state: String,
}

impl PostgresConnection {
    /// Connects on first use. `timeout` bounds the attempt on each host, and each transaction.
    pub fn new(url: PostgresUrl, timeout: Duration) -> Self {
        Self { url, timeout, open: None }
    }

    /// Runs `statements` as one transaction, twice if the server had closed the connection.
    ///
    /// It is sent as one message and sets nothing beyond its end. So a client that is cut off
    /// holds no lock, and a pooler in transaction mode may stand in between.
    pub fn run(&mut self, statements: &str) -> Result<Vec<SimpleQueryMessage>, PostgresFailure> {
        // A crash loses commits that were not flushed, and the postmaster may outlive that crash.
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
            match self.connect_to(host) {
                Ok(open) => return Ok(open),
                Err(failure) => failures.push(failure),
            }
        }
        // That one host is down or a standby is normal, so any other failure says more.
        let is_normal =
            |failure: &PostgresFailure| matches!(failure.error, StoreError::Unreachable(_));
        Err(failures.into_iter().min_by_key(is_normal).expect("a URI has a host"))
    }

    fn connect_to(&self, host: &PostgresHost) -> Result<OpenClient, PostgresFailure> {
        let mut config = self.config_for(host)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::NoClient(error.to_string()))?;
        let mode = if host.name.starts_with('/') { SslMode::Disable } else { self.url.ssl_mode };
        let mut attempt = |has_tls: bool| -> Result<_, PostgresFailure> {
            if !has_tls {
                config.ssl_mode(config::SslMode::Disable);
                return self.within_limit(&runtime, start(&config, NoTls));
            }
            let is_optional = matches!(mode, SslMode::Allow | SslMode::Prefer);
            config.ssl_mode(if is_optional {
                config::SslMode::Prefer
            } else {
                config::SslMode::Require
            });
            let scrutiny = match mode {
                SslMode::VerifyFull => Scrutiny::IssuerAndName,
                SslMode::VerifyCa => Scrutiny::Issuer,
                _ => Scrutiny::Nothing,
            };
            let tls = MakeRustlsConnect::new(tls::config(&self.url.tls, scrutiny)?);
            self.within_limit(&runtime, start(&config, tls))
        };
        let starts_with_tls = !matches!(mode, SslMode::Disable | SslMode::Allow);
        let mut client = attempt(starts_with_tls)?;
        // As libpq does, try the other way if the handshake or pg_hba.conf has refused this one.
        if matches!(mode, SslMode::Allow | SslMode::Prefer)
            && client.as_ref().is_err_and(may_be_about_tls)
        {
            client = attempt(!starts_with_tls)?;
        }
        Ok(OpenClient { client: client.map_err(|error| explain(&error))?, runtime })
    }

    fn config_for(&self, host: &PostgresHost) -> Result<Config, StoreError> {
        let PostgresUrl { user, database, application_name, .. } = &self.url;
        let mut config = Config::new();
        config.host(&host.name).port(host.port).user(user).dbname(database);
        config
            .application_name(application_name)
            .target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.channel_binding(match self.url.channel_binding {
            Some(true) => ChannelBinding::Require,
            Some(false) => ChannelBinding::Disable,
            None => ChannelBinding::Prefer,
        });
        if let Some(address) = host.address {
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

async fn start<Tls>(config: &Config, tls: Tls) -> Result<Client, Error>
where
    Tls: MakeTlsConnect<Socket, Stream: Send + 'static>,
{
    let (client, connection) = config.connect(tls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn may_be_about_tls(error: &Error) -> bool {
    error.code().map_or_else(|| error.to_string().contains("TLS"), |code| code.code() == "28000")
}

fn explain(error: &Error) -> PostgresFailure {
    let sql_state = error.code().map_or("", |code| code.code()).to_owned();
    let words = match (error.as_db_error(), error.source()) {
        (Some(reported), _) => reported.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    };
    let error = match sql_state.as_str() {
        // In our own words, as the server quotes the role, which may be a misplaced password.
        "28P01" => StoreError::Denied("PostgreSQL refused the role or password".into()),
        "28000" => StoreError::Denied("PostgreSQL's pg_hba.conf does not admit the role".into()),
        "42501" | "3F000" => StoreError::Denied(words),
        "" if words.contains("password missing") => {
            StoreError::Denied("PostgreSQL wants a password".into())
        }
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
