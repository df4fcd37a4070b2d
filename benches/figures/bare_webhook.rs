//! The least that axum and rustls can do, run as a process of its own.

use std::{fs, io, net::SocketAddr, sync::Arc};

use axum::{Router, body::Bytes, routing::post, serve::Listener};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::header::CONTENT_TYPE;
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{common::https::certificates, support::*};

pub const COMMAND: &str = "serve-bare-webhook";
/// Where `/capture` leaves the review.
pub const CAPTURED: &str = "captured.json";

/// Serves with `tls.crt` and `tls.key` of the working directory.
#[tokio::main(worker_threads = 2)]
pub async fn serve(address: &str) {
    let patch = json!([
        {"op": "add", "path": "/spec/revisionHistoryLimit", "value": 2},
        {"op": "add", "path": "/metadata/labels/ownerstamp.io~1managed", "value": "true"},
        {"op": "add", "path": "/metadata/labels/ownerstamp.io~1app", "value": "checkout"},
        {"op": "add", "path": "/metadata/labels/ownerstamp.io~1created-by", "value": "admin"},
    ]);
    let patch: &'static str = BASE64_STANDARD.encode(patch.to_string()).leak();
    let canned = move |review: &[u8]| {
        // The request's own UID is the first in the body, and is all that has to be read.
        let uid =
            str::from_utf8(review).unwrap().split_once(r#""uid":""#).unwrap().1.split_once('"').unwrap().0;
        let response =
            format!(r#"{{"uid":"{uid}","allowed":true,"patchType":"JSONPatch","patch":"{patch}"}}"#);
        let body = format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{response}}}"#
        );
        ([(CONTENT_TYPE, "application/json")], body)
    };
    let capture = async move |review: Bytes| {
        fs::write(CAPTURED, &review).unwrap();
        canned(&review)
    };
    let router = Router::new()
        .route("/nothing", post(async |_: Bytes| r#"{"response":{"allowed":true}}"#))
        .route("/canned", post(async move |review: Bytes| canned(&review)))
        .route("/capture", post(capture));

    let chain = certificates(&fs::read_to_string("tls.crt").unwrap());
    let key = PrivateKeyDer::from_pem_file("tls.key").unwrap();
    let config = rustls::ServerConfig::builder_with_provider(ownerstamp::certs::tls::crypto());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let listener = TlsListener(TcpListener::bind(address).await.unwrap(), Arc::new(config).into());
    axum::serve(listener, router).await.unwrap();
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            stream.set_nodelay(true).unwrap();
            if let Ok(secured) = self.1.accept(stream).await {
                return (secured, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
