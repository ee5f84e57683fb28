//! Calls etcd's JSON gateway on whichever endpoint answers, and logs in as the URL's user.

use std::time::Duration;

use engine::lease::protocol::StoreError;
use serde_json::{Value, json};
use ureq::http::Method;

use crate::files;
use crate::http::{HttpCall, HttpClient, HttpReply};
use crate::url::{Address, EtcdUrl, Login};

const FORBIDDEN: u16 = 403;

pub struct EtcdGateway {
    http: HttpClient,
    /// The endpoint that answered most recently comes first.
    endpoints: Vec<Address>,
    login: Option<Login>,
    token: Option<String>,
}

impl EtcdGateway {
    pub fn new(url: EtcdUrl, timeout: Duration) -> Self {
        let http = HttpClient::new("etcd", url.tls, timeout);
        Self { http, endpoints: url.endpoints, login: url.login, token: None }
    }

    /// The request may be sent to several endpoints in turn, so it must be safe to repeat.
    pub fn call(&mut self, path: &str, body: &Value) -> Result<HttpReply, StoreError> {
        self.call_any_endpoint(path, body).and_then(succeeded)
    }

    /// Returns `None` if etcd forbids the call, as some releases do to every user but root.
    pub fn call_if_permitted(&mut self, path: &str) -> Result<Option<HttpReply>, StoreError> {
        let reply = self.call_any_endpoint(path, &json!({}))?;
        (reply.status != FORBIDDEN).then(|| succeeded(reply)).transpose()
    }

    /// Whether the endpoints lead to two members of one cluster that both serve this call.
    pub fn reaches_two_members(&mut self, path: &str, body: &Value) -> Result<bool, StoreError> {
        let first = self.call(path, body)?.body["header"].take();
        Ok((1..self.endpoints.len()).any(|endpoint| {
            self.call_endpoint(endpoint, path, body).and_then(succeeded).is_ok_and(|reply| {
                let other = &reply.body["header"];
                other["cluster_id"] == first["cluster_id"]
                    && other["member_id"] != first["member_id"]
            })
        }))
    }

    /// Tries the endpoints in turn, as a member may be down, be a learner or have its gateway off.
    fn call_any_endpoint(&mut self, path: &str, body: &Value) -> Result<HttpReply, StoreError> {
        let mut failures = Vec::new();
        for _ in 0..self.endpoints.len() {
            match self.call_endpoint(0, path, body) {
                Err(error @ (StoreError::Unreachable(_) | StoreError::Unusable(_))) => {
                    failures.push(error);
                    self.http.pass_over(&self.endpoints[0]);
                    self.endpoints.rotate_left(1);
                }
                outcome => return outcome,
            }
        }
        // An unreachable member is routine, so report any other kind of failure first.
        let is_normal = |error: &StoreError| matches!(error, StoreError::Unreachable(_));
        Err(failures.into_iter().min_by_key(is_normal).expect("a URL has an endpoint"))
    }

    /// Logs in only when etcd asks for a login. This replaces an expired token, and lets the URL
    /// name a user before authentication is switched on.
    fn call_endpoint(
        &mut self,
        endpoint: usize,
        path: &str,
        body: &Value,
    ) -> Result<HttpReply, StoreError> {
        let mut reply = self.post(endpoint, path, body)?;
        if wants_login(&reply) {
            self.token = None;
            self.token = Some(self.log_in(endpoint)?);
            reply = self.post(endpoint, path, body)?;
        }
        if reply.status == FORBIDDEN { Ok(reply) } else { succeeded(reply) }
    }

    fn log_in(&mut self, endpoint: usize) -> Result<String, StoreError> {
        let Some(Login { user, password }) = &self.login else {
            return Err(StoreError::Denied("etcd wants a user and a password".into()));
        };
        let login = json!({ "name": user, "password": files::password(password)? });
        let reply = self.post(endpoint, "/v3/auth/authenticate", &login)?;
        reply.body["token"].as_str().map(str::to_owned).ok_or_else(|| explain(&reply))
    }

    fn post(&mut self, endpoint: usize, path: &str, body: &Value) -> Result<HttpReply, StoreError> {
        let authorization = self.token.as_deref();
        let call = HttpCall { method: Method::POST, path, authorization, body: Some(body) };
        self.http.call(&self.endpoints[endpoint], &call)
    }
}

fn succeeded(reply: HttpReply) -> Result<HttpReply, StoreError> {
    if reply.status == 200 { Ok(reply) } else { Err(explain(&reply)) }
}

/// etcd reports a missing or outdated token as a plain bad request, so only the message identifies it.
fn wants_login(reply: &HttpReply) -> bool {
    let says = |words| reply.status != 200 && reply.words().contains(words);
    reply.status == 401 || says("user name is empty") || says("revision of auth store is old")
}

fn explain(reply: &HttpReply) -> StoreError {
    let words = reply.words();
    match reply.status {
        _ if words.contains("authentication failed") => {
            StoreError::Denied("etcd refused the user or password".into())
        }
        _ if words.contains("CommonName") => StoreError::Denied(
            "with authentication on, etcd's gateway refuses a certificate with a common name"
                .into(),
        ),
        _ if words.contains("space exceeded") => {
            StoreError::Unusable("etcd is full: compact it, and disarm its alarm".into())
        }
        // Match a learner's refusal by its words, as its status is 503 before etcd 3.6 and 400 since.
        _ if words.contains("not supported for learner") => StoreError::Unreachable(words),
        401 | FORBIDDEN => StoreError::Denied(words),
        404 => {
            StoreError::Unusable("the server is not etcd, or has enable-grpc-gateway off".into())
        }
        408 | 429 | 500.. => StoreError::Unreachable(words),
        _ => StoreError::Unusable(words),
    }
}
