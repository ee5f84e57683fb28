//! JSON over HTTP, which etcd and Kubernetes speak.

mod transport;

use std::collections::BTreeMap;
use std::time::Duration;

use engine::base::time::UnixMs;
use engine::lease::protocol::StoreError;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;
use ureq::Agent;
use ureq::http::{Method, Request};

use crate::addresses::Turn;
use crate::tls::{self, Scrutiny};
use crate::url::{Address, TlsFiles};

/// The resolution of the `Date` header, which is the only clock that etcd and Kubernetes show.
pub const DATE_STEP_MS: i64 = 1000;

pub struct HttpClient {
    store: &'static str,
    tls: Option<TlsFiles>,
    timeout: Duration,
    /// Dropped after a failure or a refused login, so that the next call reads the TLS files again.
    agent: Option<Agent>,
    /// Which address to try first for each `host:port`.
    turns: BTreeMap<String, Turn>,
}

pub struct HttpCall<'a> {
    pub method: Method,
    pub path: &'a str,
    pub authorization: Option<&'a str>,
    pub body: Option<&'a Value>,
}

pub struct HttpReply {
    pub status: u16,
    /// A body that is not JSON is given as a string.
    pub body: Value,
    date: Option<UnixMs>,
}

impl HttpClient {
    /// `store` is the store's name for error messages, and `timeout` bounds each call as a whole.
    pub fn new(store: &'static str, tls: Option<TlsFiles>, timeout: Duration) -> Self {
        Self { store, tls, timeout, agent: None, turns: BTreeMap::new() }
    }

    pub fn call(&mut self, to: &Address, call: &HttpCall) -> Result<HttpReply, StoreError> {
        let agent = self.agent.take().map_or_else(|| self.new_agent(), Ok)?;
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let reply = exchange(&agent, &format!("{scheme}://{to}"), call);
        let reply = reply.map_err(|error| self.explain(error))?;
        self.agent = (reply.status != 401).then_some(agent);
        Ok(reply)
    }

    /// Makes the next call to `to` start with the next of the addresses that its host name has.
    pub fn pass_over(&mut self, to: &Address) {
        self.agent = None;
        self.turns.entry(to.to_string()).or_default().pass();
    }

    fn new_agent(&self) -> Result<Agent, StoreError> {
        let tls = self.tls.as_ref().map(|files| tls::config(files, Scrutiny::IssuerAndName));
        // Use no proxy and follow no redirect, so that credentials go only to the host in the URL.
        let config = Agent::config_builder().proxy(None).max_redirects(0);
        let config = config.http_status_as_error(false).timeout_global(Some(self.timeout));
        let config = config.user_agent("snowflake_id").build();
        Ok(transport::agent(config, tls.transpose()?, self.turns.clone()))
    }

    fn explain(&self, error: ureq::Error) -> StoreError {
        match error {
            ureq::Error::Timeout(_) => StoreError::timed_out(self.store, self.timeout),
            ureq::Error::Io(error) => StoreError::Unreachable(error.to_string()),
            ureq::Error::Http(_) => {
                StoreError::BadUrl("its token holds a control character".into())
            }
            ureq::Error::Protocol(_) => {
                StoreError::Unusable(format!("the server does not speak {}", self.store))
            }
            error => StoreError::Unreachable(error.to_string()),
        }
    }
}

fn exchange(agent: &Agent, origin: &str, call: &HttpCall) -> Result<HttpReply, ureq::Error> {
    let mut request = Request::builder().method(&call.method).uri(format!("{origin}{}", call.path));
    if let Some(authorization) = call.authorization {
        request = request.header("Authorization", authorization);
    }
    let mut response = match call.body {
        Some(body) => {
            agent.run(request.header("Content-Type", "application/json").body(body.to_string())?)
        }
        None => agent.run(request.body(())?),
    }?;
    let text = response.body_mut().read_to_string()?;
    let date = response.headers().get("Date");
    let date = date.and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
    Ok(HttpReply {
        status: response.status().as_u16(),
        body: serde_json::from_str(&text).unwrap_or(Value::String(text)),
        date: date.map(|date| UnixMs(date.as_millisecond())),
    })
}

impl HttpReply {
    /// The server's clock when it replied, and so no earlier than its reading of the records.
    pub fn clock(&self) -> Result<UnixMs, StoreError> {
        self.date.ok_or_else(|| StoreError::Unusable("its reply has no Date header".into()))
    }

    pub fn words(&self) -> String {
        let words = self.body["message"].as_str().or(self.body.as_str()).unwrap_or_default();
        let words: String = words.lines().next().unwrap_or_default().chars().take(240).collect();
        format!("{words} (HTTP {})", self.status)
    }
}
