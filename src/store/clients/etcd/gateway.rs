//! Calls to etcd's JSON gateway: on whichever endpoint answers, and as the URL's user.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Method;

use crate::engine::lease::protocol::StoreError;
use crate::store::clients::files;
use crate::store::clients::http::{HttpCall, HttpClient, HttpReply};
use crate::store::url::{Address, EtcdUrl, Login};

pub struct EtcdGateway {
    http: HttpClient,
    /// The one that answered last comes first.
    endpoints: Vec<Address>,
    login: Option<Login>,
    token: Option<String>,
}

impl EtcdGateway {
    pub fn new(url: EtcdUrl, timeout: Duration) -> Self {
        let http = HttpClient::new("etcd", url.tls, timeout);
        Self { http, endpoints: url.endpoints, login: url.login, token: None }
    }

    /// The call may be made more than once, so it must be safe to repeat.
    pub fn call(&mut self, path: &str, body: &Value) -> Result<HttpReply, StoreError> {
        let mut untried = self.endpoints.len();
        loop {
            untried -= 1;
            match self.call_first_endpoint(path, body) {
                Err(error @ StoreError::Unreachable(_)) => {
                    self.endpoints.rotate_left(1);
                    if untried == 0 {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
    }

    /// It logs in only when etcd asks for that. So a token that has expired is replaced, and a
    /// login in the URL does no harm before authentication is switched on.
    fn call_first_endpoint(&mut self, path: &str, body: &Value) -> Result<HttpReply, StoreError> {
        let mut reply = self.post(path, body)?;
        if wants_login(&reply) {
            self.token = None;
            self.token = Some(self.log_in()?);
            reply = self.post(path, body)?;
        }
        if reply.status == 200 { Ok(reply) } else { Err(explain(&reply)) }
    }

    fn log_in(&mut self) -> Result<String, StoreError> {
        let Some(Login { user, password }) = &self.login else {
            return Err(StoreError::Denied("etcd wants a user and a password".into()));
        };
        let login = json!({ "name": user, "password": files::password(password)? });
        let reply = self.post("/v3/auth/authenticate", &login)?;
        reply.body["token"].as_str().map(str::to_owned).ok_or_else(|| explain(&reply))
    }

    fn post(&mut self, path: &str, body: &Value) -> Result<HttpReply, StoreError> {
        let authorization = self.token.as_deref();
        let call = HttpCall { method: Method::POST, path, authorization, body: Some(body) };
        self.http.call(&self.endpoints[0], &call)
    }
}

/// etcd gives two of these as plain bad requests, so only their words tell them.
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
        401 | 403 => StoreError::Denied(words),
        404 => {
            StoreError::Unusable("the server is not etcd, or has enable-grpc-gateway off".into())
        }
        408 | 429 | 500.. => StoreError::Unreachable(words),
        _ => StoreError::Unusable(words),
    }
}
