//! A TCP proxy on loopback. Like kube-proxy, it picks a backend for each connection and never retries.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock, RwLockWriteGuard};
use std::thread;

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    backends: Mutex<Vec<SocketAddr>>,
    flowing: RwLock<()>,
    closed: AtomicBool,
}

impl Proxy {
    pub fn listen(address: SocketAddr) -> Proxy {
        assert!(address.ip().is_loopback());
        let listener = TcpListener::bind(address).unwrap();
        let proxy = Proxy { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !shared.closed.load(Ordering::Relaxed));
            for (turn, client) in clients.flatten().enumerate() {
                let backends = shared.backends.lock().unwrap().clone();
                let backend = turn.checked_rem(backends.len()).map(|index| backends[index]);
                if let Some(server) = backend.and_then(|address| TcpStream::connect(address).ok()) {
                    forward(&client, &server, &shared);
                    forward(&server, &client, &shared);
                }
            }
        });
        proxy
    }

    /// Open connections stay with their backend.
    pub fn set_backends(&self, backends: Vec<SocketAddr>) {
        *self.shared.backends.lock().unwrap() = backends;
    }

    pub fn has_backend(&self, backend: SocketAddr) -> bool {
        self.shared.backends.lock().unwrap().contains(&backend)
    }

    /// No byte passes until the guard is dropped.
    pub fn stall(&self) -> RwLockWriteGuard<'_, ()> {
        self.shared.flowing.write().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::Relaxed);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

fn forward(from: &TcpStream, to: &TcpStream, shared: &Arc<Shared>) {
    let (mut from, mut to, shared) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            drop(shared.flowing.read());
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
