//! `/healthz`, `/readyz` and `/metrics`.

use std::{future::ready, sync::Arc};

use axum::{Router, response::IntoResponse, routing::get};
use futures::FutureExt;
use http::{StatusCode, header::CONTENT_TYPE};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::listener::Handler;
use crate::{metrics::Metrics, readiness::Readiness};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn handler(readiness: Arc<Readiness>, metrics: Arc<Metrics>) -> Handler {
    let readyz = move || match readiness.probe() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {cause}\n")),
    };
    let router = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(move || ready(readyz())))
        .route("/metrics", get(move || ready(([(CONTENT_TYPE, OPEN_METRICS)], metrics.render()))))
        .fallback((StatusCode::NOT_FOUND, "no such path; try /healthz, /readyz or /metrics\n"));
    let router = TowerToHyperService::new(router);
    Arc::new(move |request| Box::pin(router.call(request).map(IntoResponse::into_response)))
}
