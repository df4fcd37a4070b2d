//! A small blocking HTTP/1.1 client that can also misbehave, and the reviews that it sends.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
    time::Duration,
};

use ownerstamp::certs::tls::crypto;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};

use super::pki::Issued;

/// The name by which the API server calls.
pub const HOST: &str = "ownerstamp.ownerstamp.svc";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Caller {
    address: String,
    config: Arc<ClientConfig>,
}

impl Caller {
    pub fn new(address: &str, ca_pem: &str, identity: Option<&Issued>) -> Caller {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(ca_pem));
        let builder = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
        let builder = builder.unwrap().with_root_certificates(roots);
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some(Issued { certificate, key }) => {
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
                builder.with_client_auth_cert(certificates(certificate), key).unwrap()
            }
        };
        Caller { address: address.into(), config: Arc::new(config) }
    }

    /// A connection on which nothing has been sent.
    pub fn dial(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(stream)
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let mut stream = self.dial()?;
        let mut tls = ClientConnection::new(self.config.clone(), HOST.try_into().unwrap()).unwrap();
        tls.complete_io(&mut stream)?;
        Ok(Connection(BufReader::new(StreamOwned::new(tls, stream))))
    }

    /// One request on a new connection.
    pub fn post(&self, path: &str, body: &[u8]) -> io::Result<Answer> {
        self.connect()?.post(path, body)
    }
}

pub struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Connection {
    pub fn post(&mut self, path: &str, body: &[u8]) -> io::Result<Answer> {
        self.send_head(path, body.len())?;
        // A refusal can come before the whole body is sent.
        let sent = self.send(body);
        self.receive().or_else(|error| sent.and(Err(error)))
    }

    pub fn send_head(&mut self, path: &str, length: usize) -> io::Result<()> {
        self.send(
            format!("POST {path} HTTP/1.1\r\nhost: {HOST}\r\ncontent-length: {length}\r\n\r\n").as_bytes(),
        )
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    pub fn receive(&mut self) -> io::Result<Answer> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
        self.0.read_exact(&mut body)?;
        Ok(Answer { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() })
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    /// The `response` of a review that was answered.
    #[track_caller]
    pub fn response(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str::<Value>(&self.body).unwrap()["response"].take()
    }
}

pub fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
}

/// The review of an object's creation by the user `alice`.
pub fn review(object: &Value) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resource = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "review-1",
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "resource": {"group": group, "version": version, "resource": resource},
        "name": object["metadata"]["name"],
        "namespace": object["metadata"]["namespace"],
        "operation": "CREATE",
        "userInfo": {"username": "alice"},
        "object": object,
        "oldObject": null,
        "dryRun": false,
    }})
}
