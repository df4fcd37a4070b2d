//! Another vendor's mutating webhook, which sorts after ours. It makes the change that a write asks of it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use ownerstamp::certs::tls::crypto;
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;
use crate::common::{https::certificates, pki::Ca};

/// A label that selects the write, and an annotation that holds the merge patch. Both are consumed.
const KEY: &str = "example.com/later";

/// The same object or patch, asking for this change to be made once ownerstamp has had its turn.
pub fn asking_for(change: &Value, body: Value) -> Value {
    body.with_label(KEY, "true").with_annotation(KEY, &change.to_string())
}

pub fn install(sandbox: &Sandbox) {
    let ca = Ca::new("later");
    let issued = ca.issue("127.0.0.1");
    let key = PrivateKeyDer::from_pem_slice(issued.key.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(crypto());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(builder.with_single_cert(certificates(&issued.certificate), key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = tls.clone();
            thread::spawn(move || serve(tls, stream));
        }
    });

    let admin = sandbox.admin();
    let configuration = object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "zz-later");
    admin.create(&configuration.with(json!({"webhooks": [{
        "name": "later.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": url, "caBundle": to_base64(&ca.pem())},
        "objectSelector": {"matchLabels": {KEY: "true"}},
        "rules": [{
            "apiGroups": ["", "example.com", "rbac.authorization.k8s.io"],
            "apiVersions": ["v1"],
            "resources": ["configmaps", "secrets", "widgets", "clusterroles", "clusterwidgets"],
            "operations": ["CREATE", "UPDATE"],
        }],
    }]})));
    let probe = asking_for(&json!({}), config_map("probe"));
    eventually("the later webhook to be called", || admin.dry_run().create(&probe).label(KEY).is_none());
}

fn serve(tls: Arc<ServerConfig>, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream));
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let mut review = vec![0; length.unwrap().parse().unwrap()];
        stream.read_exact(&mut review)?;
        let body = answer(&serde_json::from_slice(&review)?).to_string();
        let head =
            format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn answer(review: &Value) -> Value {
    let sent = &review["request"]["object"];
    let change = serde_json::from_str(sent.annotation(KEY).unwrap()).unwrap();
    let consumed = json!({"metadata": {"labels": {KEY: null}, "annotations": {KEY: null}}});
    let patch = json_patch::diff(sent, &sent.clone().with(change).with(consumed));
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": {
        "uid": review["request"]["uid"],
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": to_base64(&patch.to_string()),
    }})
}
