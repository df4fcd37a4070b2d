//! Calls to the API server, each with a deadline, and failures in words for the person at the terminal.

use std::{error::Error, time::Duration};

use http::header;
use kube::{
    Client, Resource,
    api::{DeleteParams, DynamicObject, GetParams, Patch, PatchParams, Preconditions},
    core::{Request, Status, request},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::{kinds::Kind, values::quoted};

pub(super) const JSON: &str = "application/json";
// Unlike kube's own, these two fall back to whole objects, which is all that some aggregated APIs serve.
pub(super) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(super) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The API server answers 429 when it is busy, and while it warms up for a new kind.
const PAUSES_WHEN_BUSY_MS: [u64; 6] = [100, 400, 1000, 2000, 4000, 8000];

pub struct Remote {
    pub client: Client,
    /// The API server's URL, for messages.
    pub server: String,
    pub deadline: Duration,
}

pub struct Reply {
    pub body: String,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Every other call would fail too.
    #[error("{0}")]
    Fatal(String),
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(status) = self { Some(status.code) } else { None }
    }

    /// An unserved kind answers 404 too, but does not name the object.
    pub fn is_gone(&self, kind: &Kind, name: &str) -> bool {
        matches!(self, Self::Refused(status) if crate::cluster::names_missing(status, &kind.plural, name))
    }

    /// The failure, unless it has to end the command.
    pub fn survive(self) -> Result<Self, Self> {
        if matches!(self, Self::Fatal(_)) { Err(self) } else { Ok(self) }
    }
}

impl From<serde_json::Error> for Failure {
    /// The error's own text could quote the object.
    fn from(_: serde_json::Error) -> Self {
        Self::Other("the API server's answer could not be read".into())
    }
}

impl From<request::Error> for Failure {
    fn from(error: request::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl Remote {
    pub async fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<String, Failure> {
        self.read(&object_path(kind, namespace, name)?, JSON).await
    }

    /// A JSON merge patch.
    pub async fn patch(
        &self,
        (kind, namespace, name): (&Kind, Option<&str>, &str),
        patch: &Value,
        is_dry_run: bool,
    ) -> Result<Reply, Failure> {
        let field_manager = Some("ownerstamp".into());
        let params = PatchParams { dry_run: is_dry_run, field_manager, ..PatchParams::default() };
        let request = collection(kind, namespace).patch(name, &params, &Patch::Merge(patch));
        self.call(request.map_err(|error| naming(name, error))?).await
    }

    /// Deletes this very object and keeps its dependents.
    pub async fn delete_orphaning(
        &self,
        address: (&Kind, Option<&str>, &str),
        uid: &str,
    ) -> Result<Reply, Failure> {
        let only_this = Preconditions { uid: Some(uid.into()), resource_version: None };
        self.delete(address, &DeleteParams::orphan().preconditions(only_this)).await
    }

    pub async fn delete(
        &self,
        (kind, namespace, name): (&Kind, Option<&str>, &str),
        params: &DeleteParams,
    ) -> Result<Reply, Failure> {
        let request = collection(kind, namespace).delete(name, params);
        self.call(request.map_err(|error| naming(name, error))?).await
    }

    pub(super) async fn read(&self, path: &str, accept: &str) -> Result<String, Failure> {
        let request = http::Request::get(path).header(header::ACCEPT, accept).body(Vec::new());
        Ok(self.call(request.map_err(request::Error::BuildRequest)?).await?.body)
    }

    async fn call(&self, request: http::Request<Vec<u8>>) -> Result<Reply, Failure> {
        self.ask(async || self.exchange(request.clone()).await).await
    }

    /// Makes a call, and again while the API server is busy.
    pub(super) async fn ask<T>(&self, call: impl AsyncFn() -> kube::Result<T>) -> Result<T, Failure> {
        let started = Instant::now();
        for pause in PAUSES_WHEN_BUSY_MS.map(Duration::from_millis) {
            let busy = match self.within_deadline(call()).await {
                Err(Failure::Refused(status)) if status.code == 429 => status,
                result => return result,
            };
            // One second is the least that it can ask for, and a new kind is warm much sooner.
            let asked = busy.details.as_ref().map(|it| it.retry_after_seconds).filter(|seconds| *seconds > 1);
            match asked.map(|seconds| Duration::from_secs(seconds.into())) {
                Some(asked) if started.elapsed() + asked > self.deadline => {
                    return Err(Failure::Refused(busy));
                }
                asked => sleep(pause.max(asked.unwrap_or_default())).await,
            }
        }
        self.within_deadline(call()).await
    }

    /// `Client::request` would drop the headers that carry warnings and `Retry-After`.
    async fn exchange(&self, request: http::Request<Vec<u8>>) -> kube::Result<Reply> {
        let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
        let body = String::from_utf8(body.collect_bytes().await?.into()).map_err(kube::Error::FromUtf8)?;
        if !head.status.is_success() {
            let mut status: Status = serde_json::from_str(&body).unwrap_or_default();
            status.code = head.status.as_u16();
            if status.message.is_empty() {
                status.message = format!("the API server answered {}", head.status);
            }
            // Priority and fairness answers in plain text, so only the header says how long to wait.
            let retry_after = head.headers.get(header::RETRY_AFTER);
            let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
            if let Some(seconds) = seconds.filter(|_| status.details.is_none()) {
                status.details = serde_json::from_value(json!({"retryAfterSeconds": seconds})).ok();
            }
            return Err(kube::Error::Api(status.into()));
        }
        let warnings =
            head.headers.get_all(header::WARNING).iter().filter_map(|warning| {
                serde_json::from_slice(warning.as_bytes().strip_prefix(b"299 - ")?).ok()
            });
        Ok(Reply { body, warnings: warnings.collect() })
    }

    async fn within_deadline<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
        let server = &self.server;
        match timeout(self.deadline, call).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) if status.code == 401 => Err(Failure::Fatal(format!(
                "{server} does not accept your credentials (401); they may have expired, so log in again"
            ))),
            Ok(Err(kube::Error::Api(status))) => Err(Failure::Refused(status)),
            Ok(Err(kube::Error::SerdeError(error))) => Err(error.into()),
            Ok(Err(error @ kube::Error::Auth(_))) => Err(Failure::Fatal(Self::describe(&error))),
            Ok(Err(error)) => {
                Err(Failure::Fatal(format!("cannot reach {server}: {}", Self::describe(&error))))
            }
            Err(_) => Err(Failure::Other(format!("{server} did not answer within {:?}", self.deadline))),
        }
    }

    /// The cause alone, without the layers that passed it on.
    pub fn describe(error: &kube::Error) -> String {
        match error {
            // Its own text holds the plugin's standard output, where a token may stand.
            kube::Error::Auth(kube::client::AuthError::AuthExecRun { out, .. }) => {
                let said = String::from_utf8_lossy(&out.stderr);
                format!("the kubeconfig's credential plugin failed ({}) {}", out.status, said.trim())
                    .trim()
                    .into()
            }
            kube::Error::Auth(cause) => format!("cannot get credentials: {cause}"),
            _ => {
                let causes = std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
                causes.last().map(ToString::to_string).unwrap_or_default()
            }
        }
    }
}

pub(super) fn collection(kind: &Kind, namespace: Option<&str>) -> Request {
    Request::new(DynamicObject::url_path(&kind.api_resource(), namespace.filter(|_| kind.namespaced)))
}

pub(super) fn object_path(kind: &Kind, namespace: Option<&str>, name: &str) -> Result<String, Failure> {
    let request = collection(kind, namespace).get(name, &GetParams::default());
    Ok(request.map_err(|error| naming(name, error))?.uri().to_string())
}

/// kube refuses a name that would address a collection or a subresource, but does not say which name it was.
fn naming(name: &str, error: request::Error) -> Failure {
    match error {
        request::Error::Validation(_) => Failure::Other(format!("{} is not an object's name", quoted(name))),
        error => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    };

    use http::StatusCode;

    use super::*;

    /// Its API server turns the first request away, as priority and fairness does.
    fn busy_for(seconds: &'static str) -> Remote {
        let was_asked = Arc::new(AtomicBool::new(false));
        let server = axum::Router::new().fallback(move || {
            let (code, body) = match was_asked.swap(true, Relaxed) {
                false => (StatusCode::TOO_MANY_REQUESTS, "busy"),
                true => (StatusCode::OK, r#"{"minor": "34"}"#),
            };
            std::future::ready((code, [(header::RETRY_AFTER, seconds)], body))
        });
        Remote {
            client: Client::new(server, "default"),
            server: String::new(),
            deadline: Duration::from_secs(30),
        }
    }

    #[tokio::test]
    async fn a_busy_server_is_left_alone_for_as_long_as_it_asks_unless_that_is_past_the_deadline() {
        let started = Instant::now();
        busy_for("2").read("/", JSON).await.unwrap();
        assert!(started.elapsed() >= Duration::from_secs(2));
        assert_eq!(busy_for("32").read("/", JSON).await.unwrap_err().code(), Some(429));
    }

    #[tokio::test]
    async fn discovery_is_asked_for_again_too() {
        let remote = busy_for("1");
        let found = remote.ask(async || crate::cluster::discover(&remote.client, |_| false).await).await;
        assert_eq!(found.unwrap().minor_version, 34);
    }

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let role = Kind::guess("rbac.authorization.k8s.io", "v1", "Role", true);
        let path = |name| object_path(&role, Some("n"), name).ok();
        assert_eq!(
            path("a?b #").unwrap(),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/n/roles/a%3Fb%20%23"
        );
        assert_eq!(["", "..", "a/status"].map(path), [None, None, None]);
    }
}
