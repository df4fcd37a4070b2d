//! Accepts connections and speaks HTTP/1.1 on them, with a bound on everything that a client can hold.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::Router;
use futures::TryFutureExt;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
    time::{interval, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::connections::{Activity, Connections};
use crate::{certs::tls::Tls, metrics::Metrics};

const BACKLOG: u32 = 4096;
/// Bounds a request's head, and the read buffer that a connection keeps.
const MAX_BUFFER_BYTES: usize = 16 << 10;
/// rustls alone would ask the kernel for 4 KiB at a time.
const SOCKET_READ_BYTES: usize = 16 << 10;
/// Above the API server's 90 s, so that it is the one to close and no request meets a closing connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const SWEEP_PERIOD: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_secs(2);
/// At shutdown, a connection this quiet is taken to have no request on its way.
const CLOSING_IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest timeout of the chart's webhooks.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listener {
    socket: TcpListener,
    connections: Arc<Connections>,
    tls: Option<Arc<Tls>>,
    metrics: Arc<Metrics>,
}

impl Listener {
    pub fn bind(
        address: SocketAddr,
        capacity: usize,
        tls: Option<Arc<Tls>>,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let socket = listen(address).with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { socket, connections: Connections::new(capacity), tls, metrics })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `stop`, then finishes the requests under way.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        let mut sweep = interval(SWEEP_PERIOD);
        loop {
            tokio::select! {
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, peer)) => self.admit(stream, peer, router.clone()),
                    Err(cause) => {
                        // Most likely the process is out of file descriptors.
                        warn!(%cause, "cannot accept a connection");
                        self.evict();
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
                _ = sweep.tick() => self.connections.close_idle(IDLE_TIMEOUT),
                () = stop.cancelled() => break,
            }
            // Lets an evicted connection close before the next one is accepted.
            tokio::task::yield_now().await;
        }
        drop(self.socket);
        let all_closed = async {
            while !self.connections.is_empty() {
                self.connections.close_idle(CLOSING_IDLE_TIMEOUT);
                sleep(ACCEPT_PAUSE).await;
            }
        };
        let _ = timeout(CLOSING_TIMEOUT, all_closed).await;
    }

    fn evict(&self) {
        self.connections.evict();
        self.metrics.refused("too-many-connections");
    }

    fn admit(&self, mut stream: TcpStream, peer: SocketAddr, router: Router) {
        if self.connections.is_full() {
            self.evict();
        }
        let _ = stream.set_nodelay(true);
        let (tls, metrics) = (self.tls.clone(), self.metrics.clone());
        self.connections.spawn(|activity| async move {
            match tls {
                None => speak_http(&mut stream, router, &activity).await,
                Some(tls) => match tls.accept(BufReader::with_capacity(SOCKET_READ_BYTES, &mut stream)).await
                {
                    Ok(secured) => speak_http(secured, router, &activity).await,
                    Err(refusal) => {
                        metrics.refused(refusal.cause());
                        debug!(%peer, cause = %refusal, "connection refused");
                        return;
                    }
                },
            }
            // Closing with unread bytes resets the connection, and the client would lose the reason for a refusal.
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        });
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn speak_http(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, activity: &Activity) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        activity.request_started();
        router.call(request).inspect_ok(|answer| activity.request_ended(answer.status().is_success()))
    });
    let mut http = http1::Builder::new();
    http.max_buf_size(MAX_BUFFER_BYTES).header_read_timeout(None).auto_date_header(false);
    if let Err(cause) = http.serve_connection(TokioIo::new(stream), service).await {
        debug!(%cause, "connection ended");
    }
}
