//! The paths that take reviews, and the refusal of everything else.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{Request, State},
    middleware::map_response_with_state,
    response::{IntoResponse, Response},
    routing::post,
};
use http::{
    HeaderValue, StatusCode,
    header::{CONNECTION, CONTENT_TYPE},
};
use tracing::debug;

use super::body::{BodyError, Budget};
use crate::{
    admission::{BadReview, Reviewer},
    metrics::Metrics,
    readiness::Readiness,
    register::{Authenticator, Endpoint},
};

/// The API server's default and its maximum.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

struct Webhook {
    reviewer: Reviewer,
    /// In the order of [`Endpoint::ALL`]. Without a cluster there are none, and anyone is answered.
    authenticators: Option<[Authenticator; 3]>,
    budget: Budget,
    metrics: Arc<Metrics>,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("no such path; reviews go to /mutate, /validate and /last-check")]
    Path,
    #[error("only the API server is answered, at the path in the webhook configuration")]
    Token,
    #[error("reviews are sent by POST")]
    Method,
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("{0}")]
    Review(BadReview),
}

pub fn router(
    reviewer: Reviewer,
    authenticators: Option<[Authenticator; 3]>,
    readiness: Arc<Readiness>,
    metrics: Arc<Metrics>,
) -> Router {
    let mut router = Router::new();
    for endpoint in Endpoint::ALL {
        let answer = post(async move |State(webhook): State<Arc<Webhook>>, request: Request| {
            webhook.answer(endpoint, request).await
        });
        if authenticators.is_some() {
            router = router.route(&format!("/{}/{{token}}", endpoint.name()), answer.clone());
        }
        router = router.route(&format!("/{}", endpoint.name()), answer);
    }
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback(wrong_path)
        .layer(map_response_with_state(readiness, close_while_draining))
        .with_state(Arc::new(Webhook { reviewer, authenticators, budget: Budget::default(), metrics }))
}

async fn wrong_method(State(webhook): State<Arc<Webhook>>) -> Response {
    webhook.refuse(&Refusal::Method)
}

async fn wrong_path(State(webhook): State<Arc<Webhook>>) -> Response {
    webhook.refuse(&Refusal::Path)
}

/// Kept-alive connections outlast the Service's endpoints, so a leaving pod has to end them itself.
async fn close_while_draining(State(readiness): State<Arc<Readiness>>, mut response: Response) -> Response {
    if readiness.draining().is_cancelled() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

impl Webhook {
    async fn answer(&self, endpoint: Endpoint, request: Request) -> Response {
        match self.review(endpoint, request).await {
            Ok(json) => {
                ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], json).into_response()
            }
            Err(refusal) => self.refuse(&refusal),
        }
    }

    async fn review(&self, endpoint: Endpoint, request: Request) -> Result<Vec<u8>, Refusal> {
        let (started, timeout) = (Instant::now(), timeout(request.uri().query()));
        if let Some(authenticators) = &self.authenticators {
            let token = request.uri().path().rsplit('/').next().unwrap_or_default();
            if !authenticators[endpoint as usize].accepts(token).await {
                return Err(Refusal::Token);
            }
        }
        let body = self.budget.read(request.into_body()).await?;
        let left = timeout.saturating_sub(started.elapsed());
        self.reviewer.review(endpoint, &body.bytes, left).await.map_err(Refusal::Review)
    }

    fn refuse(&self, refusal: &Refusal) -> Response {
        let (status, cause) = match refusal {
            Refusal::Path => (StatusCode::NOT_FOUND, "path"),
            Refusal::Token => (StatusCode::FORBIDDEN, "token"),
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
        (status, format!("ownerstamp: {refusal}\n")).into_response()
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
    use http::header::ALLOW;
    use serde_json::{Value, json};
    use tokio::sync::watch;
    use tower::ServiceExt;

    use super::*;

    #[derive(Default)]
    struct Fixture {
        readiness: Arc<Readiness>,
        metrics: Arc<Metrics>,
    }

    impl Fixture {
        async fn send(&self, method: &str, path: &str, body: String) -> Response {
            let policy = watch::channel(Arc::default()).1;
            let reviewer = Reviewer::new(policy, Arc::default(), None, self.metrics.clone());
            let request = Request::builder().method(method).uri(path).body(body).unwrap();
            router(reviewer, None, self.readiness.clone(), self.metrics.clone())
                .oneshot(request)
                .await
                .unwrap()
        }
    }

    fn deployment_review() -> String {
        let request = json!({
            "uid": "review-1",
            "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
            "namespace": "shop",
            "operation": "CREATE",
            "object": {"metadata": {"name": "web"}, "spec": {"revisionHistoryLimit": 10}},
        });
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string()
    }

    #[tokio::test]
    async fn both_paths_answer_a_review_and_only_mutate_patches() {
        for (path, patches) in [("/mutate?timeout=3s", true), ("/validate", false)] {
            let answer = Fixture::default().send("POST", path, deployment_review()).await;
            assert_eq!(answer.status(), StatusCode::OK);
            assert_eq!(answer.headers()[CONTENT_TYPE], "application/json");
            let body = axum::body::to_bytes(answer.into_body(), usize::MAX).await.unwrap();
            let response = &serde_json::from_slice::<Value>(&body).unwrap()["response"];
            assert_eq!((&response["uid"], &response["allowed"]), (&json!("review-1"), &json!(true)));
            assert_eq!(["patch", "patchType"].map(|key| response.get(key).is_some()), [patches; 2], "{path}");
        }
    }

    #[tokio::test]
    async fn anything_else_is_refused_and_counted_by_its_cause() {
        for (method, path, status, cause) in [
            ("POST", "/mutate/more", 404, "path"),
            ("GET", "/validate", 405, "method"),
            ("POST", "/mutate", 400, "bad-review"),
        ] {
            let fixture = Fixture::default();
            let answer = fixture.send(method, path, "{}".into()).await;
            assert_eq!(answer.status(), status);
            assert_eq!(answer.headers().get(ALLOW).is_some_and(|allow| allow == "POST"), status == 405);
            assert!(fixture.metrics.render().contains(&format!("{{cause=\"{cause}\"}} 1")), "{cause}");
        }
    }

    #[tokio::test]
    async fn every_answer_closes_its_connection_while_draining_and_none_before() {
        let fixture = Fixture::default();
        for is_draining in [false, true] {
            for (method, path) in [("POST", "/mutate"), ("GET", "/mutate"), ("POST", "/other")] {
                let answer = fixture.send(method, path, deployment_review()).await;
                assert_eq!(answer.headers().contains_key(CONNECTION), is_draining, "{method} {path}");
            }
            fixture.readiness.drain();
        }
    }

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
