//! A connection to Redis that reconnects when needed. Any database role may read its error
//! messages, so they must never hold a password.

use std::time::Duration;

use engine::lease::protocol::StoreError;
use redis::{ErrorKind, RedisError, RedisResult};

use super::socket::RedisSocket;
use crate::addresses::Turn;
use crate::files;
use crate::tls::{self, Scrutiny};
use crate::url::RedisUrl;

pub struct RedisConnection {
    url: RedisUrl,
    timeout: Duration,
    turn: Turn,
    open: Option<RedisSocket>,
}

impl RedisConnection {
    /// Connects on first use. `timeout` bounds connecting, and each read and write.
    pub fn new(url: RedisUrl, timeout: Duration) -> Self {
        Self { url, timeout, turn: Turn::default(), open: None }
    }

    /// Runs `commands`, and runs them again if Redis had closed the connection, as it does with idle
    /// connections. So they must be safe to repeat. After an error they may or may not have taken effect.
    pub fn run<T>(
        &mut self,
        mut commands: impl FnMut(&mut RedisSocket) -> RedisResult<T>,
    ) -> Result<T, StoreError> {
        // Keep the connection only after a success. After a failure, a late reply could be taken for the
        // next command's reply, and a failover may have moved the host name to another server.
        loop {
            let reused = self.open.is_some();
            let connection = self.open.take().map_or_else(|| self.connect(), Ok);
            let mut connection = connection.inspect_err(|_| self.turn.pass())?;
            match commands(&mut connection) {
                Ok(reply) => {
                    self.open = Some(connection);
                    return Ok(reply);
                }
                Err(error) if reused && error.is_connection_dropped() => {}
                Err(error) => {
                    self.turn.pass();
                    return Err(self.explain(&error));
                }
            }
        }
    }

    fn connect(&self) -> Result<RedisSocket, StoreError> {
        let RedisUrl { login, address, database, tls } = &self.url;
        let tls =
            tls.as_ref().map(|files| tls::config(files, Scrutiny::IssuerAndName)).transpose()?;
        let mut socket = RedisSocket::open(address, self.turn, tls, self.timeout)
            .map_err(|error| self.explain(&error.into()))?;
        if let Some(login) = login {
            let user = Some(&login.user).filter(|user| !user.is_empty());
            let refused = |error: RedisError| match error.code() {
                // Hide the server's message, which quotes the password if AUTH is an unknown command.
                Some(_) if !error.to_string().contains("max number of clients") => {
                    StoreError::Denied("Redis refused the user or password".into())
                }
                _ => self.explain(&error),
            };
            redis::cmd("AUTH")
                .arg(user)
                .arg(files::password(&login.password)?)
                .exec(&mut socket)
                .map_err(refused)?;
        }
        if *database != 0 {
            let selected = redis::cmd("SELECT").arg(database).exec(&mut socket);
            selected.map_err(|error| self.explain(&error))?;
        }
        Ok(socket)
    }

    fn explain(&self, error: &RedisError) -> StoreError {
        let words = error.detail().map_or_else(|| error.to_string(), str::to_owned);
        match (error.kind(), error.code().unwrap_or_default()) {
            // Before a login, Redis refuses a long command as "unauthenticated" and not with NOAUTH.
            (_, code) if code == "NOAUTH" || words.contains("unauthenticated") => {
                StoreError::Denied("Redis wants a password".into())
            }
            (_, "NOPERM") => StoreError::Denied(words),
            _ if words.contains("user executing the script") || words.contains("ACL failure") => {
                StoreError::Denied(words)
            }
            _ if error.is_timeout() => StoreError::timed_out("Redis", self.timeout),
            (ErrorKind::Io, _) | (_, "LOADING" | "BUSY" | "MASTERDOWN") => {
                StoreError::Unreachable(words)
            }
            (ErrorKind::Parse, _) => StoreError::Unusable("the server does not speak Redis".into()),
            (_, "MOVED" | "ASK") => StoreError::Unusable("Redis Cluster is not supported".into()),
            _ => StoreError::Unusable(words),
        }
    }
}
