//! The paths that take reviews, and the refusal of everything else.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{
    HeaderValue, Method, StatusCode,
    header::{ALLOW, CONNECTION, CONTENT_TYPE},
};
use tracing::debug;

use super::{
    body::{BodyError, Budget},
    listener::Handler,
};
use crate::{
    admission::{BadReview, Endpoint, Reviewer},
    metrics::Metrics,
    readiness::Readiness,
};

/// The API server's default and its maximum.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

struct Webhook {
    reviewer: Reviewer,
    budget: Budget,
    readiness: Arc<Readiness>,
    metrics: Arc<Metrics>,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("no such path; reviews go to /mutate and /validate")]
    Path,
    #[error("reviews are sent by POST")]
    Method,
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("{0}")]
    Review(BadReview),
}

/// No `Router`: it allocates a dozen times to tell three paths apart.
pub fn handler(reviewer: Reviewer, readiness: Arc<Readiness>, metrics: Arc<Metrics>) -> Handler {
    let webhook = Arc::new(Webhook { reviewer, budget: Budget::default(), readiness, metrics });
    Arc::new(move |request| Box::pin(Arc::clone(&webhook).answer(request)))
}

impl Webhook {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let mut response = match self.review(request).await {
            Ok(json) => {
                let mut response = Response::new(json.into());
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                response
            }
            Err(refusal) => self.refuse(&refusal),
        };
        // Kept-alive connections outlast the Service's endpoints, so a leaving pod has to end them itself.
        if self.readiness.draining().is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn review(&self, request: Request) -> Result<Vec<u8>, Refusal> {
        let endpoint = match request.uri().path() {
            "/mutate" => Endpoint::Mutate,
            "/mutate/undeclared" => Endpoint::MutateUndeclared,
            "/validate" => Endpoint::Validate,
            _ => return Err(Refusal::Path),
        };
        if request.method() != Method::POST {
            return Err(Refusal::Method);
        }
        let (started, timeout) = (Instant::now(), timeout(request.uri().query()));
        let body = self.budget.read(request.into_body()).await?;
        let left = timeout.saturating_sub(started.elapsed());
        self.reviewer.review(endpoint, &body.bytes, left).await.map_err(Refusal::Review)
    }

    fn refuse(&self, refusal: &Refusal) -> Response {
        let (status, cause) = match refusal {
            Refusal::Path => (StatusCode::NOT_FOUND, "path"),
            Refusal::Method => (StatusCode::METHOD_NOT_ALLOWED, "method"),
            Refusal::Body(BodyError::TooLarge) | Refusal::Review(BadReview::TooManyEntries) => {
                (StatusCode::PAYLOAD_TOO_LARGE, "too-large")
            }
            Refusal::Body(BodyError::TooSlow) => (StatusCode::REQUEST_TIMEOUT, "too-slow"),
            Refusal::Body(BodyError::Overloaded) | Refusal::Review(BadReview::Busy) => {
                (StatusCode::SERVICE_UNAVAILABLE, "overloaded")
            }
            Refusal::Body(BodyError::Broken) | Refusal::Review(_) => (StatusCode::BAD_REQUEST, "bad-review"),
        };
        self.metrics.refused(cause);
        // The message may quote the body, so only the caller gets it.
        debug!(cause, "request refused");
        let allow = matches!(refusal, Refusal::Method).then_some([(ALLOW, "POST")]);
        (status, allow, format!("ownerstamp: {refusal}\n")).into_response()
    }
}

/// How long the caller waits: the API server sends `?timeout=10s`.
fn timeout(query: Option<&str>) -> Duration {
    let seconds = query.and_then(|query| {
        query.split('&').find_map(|pair| pair.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok())
    });
    seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs).min(MAX_TIMEOUT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_is_the_callers_within_what_an_api_server_allows() {
        for (query, seconds) in [
            (Some("timeout=3s"), 3),
            (Some("a=b&timeout=7s"), 7),
            (Some("timeout=18446744073709551615s"), 30),
            (Some("timeout=-1s"), 10),
            (Some("timeout=soon"), 10),
            (None, 10),
        ] {
            assert_eq!(timeout(query), Duration::from_secs(seconds), "{query:?}");
        }
    }
}
