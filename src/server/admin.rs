//! `/healthz`, `/readyz` and `/metrics`.

use std::{future::ready, sync::Arc};

use axum::{Router, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use crate::{metrics::Metrics, readiness::Readiness};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(readiness: Arc<Readiness>, metrics: Arc<Metrics>) -> Router {
    let readyz = move || match readiness.probe() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {cause}\n")),
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(move || ready(readyz())))
        .route("/metrics", get(move || ready(([(CONTENT_TYPE, OPEN_METRICS)], metrics.render()))))
        .fallback((StatusCode::NOT_FOUND, "no such path; try /healthz, /readyz or /metrics\n"))
}
