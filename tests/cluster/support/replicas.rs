//! Two replicas behind the Service's address, and what a kubelet and kube-proxy would do for them.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::proxy::Proxy;
use super::*;
use crate::common::{http_get, https::Caller, send_signal, sum_of};

pub const REPLICAS: [&str; 2] = ["a", "b"];
const PROBE_PERIOD: Duration = Duration::from_millis(200);

pub struct Replicas<'a> {
    pub sandbox: &'a Sandbox,
    /// The replicas reach the API server through this.
    pub api_link: Proxy,
    service: Arc<Proxy>,
    _probing: mpsc::Sender<()>,
}

impl Sandbox {
    pub fn service_address(&self) -> SocketAddrV4 {
        fs::read_to_string(self.dir().join("service-address")).unwrap().trim().parse().unwrap()
    }

    /// `signal` is a name such as `KILL`.
    pub fn signal(&self, process: &str, signal: &str) {
        let pid = fs::read_to_string(self.dir().join(format!("{process}.pid"))).unwrap();
        send_signal(pid.trim().parse().unwrap(), signal);
    }

    pub fn kill(&self, process: &str) {
        self.signal(process, "KILL");
        self.script("stop", &[process]).success();
    }

    /// Puts the two replicas, started at once, in the place of the installed one.
    pub fn replicas(&self) -> Replicas<'_> {
        self.replicas_after(|| ())
    }

    /// As `replicas`, and runs `prepare` while no server does.
    pub fn replicas_after(&self, prepare: impl FnOnce()) -> Replicas<'_> {
        self.kill("ownerstamp");
        prepare();
        let service = self.service_address();
        let (probing, stopped) = mpsc::channel();
        let replicas = Replicas {
            sandbox: self,
            api_link: Proxy::listen((*service.ip(), 0).into()),
            service: Arc::new(Proxy::listen(service.into())),
            _probing: probing,
        };
        replicas.link_to_apiserver();
        replicas.probe_until(stopped);
        replicas.start_both();
        replicas
    }
}

impl Replicas<'_> {
    pub fn address(&self, name: &str) -> SocketAddr {
        let service = self.sandbox.service_address();
        let [first, second, third, fourth] = service.ip().octets();
        let offset = REPLICAS.iter().position(|it| *it == name).unwrap() as u8 + 1;
        (Ipv4Addr::new(first, second, third + offset, fourth), service.port()).into()
    }

    /// Returns once the Service leads to it.
    pub fn start(&self, name: &str) {
        let mut command = self.sandbox.command(repository("scripts/sandbox"));
        command.arg("start").arg(self.sandbox.dir()).args([name, &self.address(name).ip().to_string()]);
        run(command.env("OWNERSTAMP_BIN", self.sandbox.dir().join("linked-ownerstamp")), "").success();
        eventually("the endpoint to be added", || self.is_endpoint(name));
    }

    pub fn start_both(&self) {
        thread::scope(|scope| {
            REPLICAS.map(|name| scope.spawn(|| self.start(name))).map(|it| it.join().unwrap())
        });
    }

    /// SIGTERM, and waits for the exit.
    pub fn stop(&self, name: &str) {
        self.sandbox.script("stop", &[name]).success();
    }

    pub fn is_endpoint(&self, name: &str) -> bool {
        self.service.has_backend(self.address(name))
    }

    pub fn metric(&self, name: &str, series: &str) -> f64 {
        sum_of(&self.sandbox.admin_page(name, "/metrics").unwrap(), series)
    }

    /// A pod that calls one replica itself, and trusts only `ca_pem`.
    pub fn caller(&self, name: &str, ca_pem: &str) -> Caller {
        Caller::new(&self.address(name).to_string(), ca_pem, None)
    }

    fn link_to_apiserver(&self) {
        let kubeconfig = yaml(&fs::read_to_string(self.sandbox.kubeconfig()).unwrap());
        let url = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap();
        let (real, link) = (url.trim_start_matches("https://"), self.api_link.address);
        self.api_link.set_backends(vec![real.parse().unwrap()]);
        let binary = env!("CARGO_BIN_EXE_ownerstamp");
        let script = format!("#!/bin/sh\nsed -i s/{real}/{link}/ \"$KUBECONFIG\"\nexec '{binary}' \"$@\"\n");
        let path = self.sandbox.write("linked-ownerstamp", &script);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn probe_until(&self, stopped: mpsc::Receiver<()>) {
        let service = self.service.clone();
        let pods =
            REPLICAS.map(|name| (self.sandbox.dir().join(format!("{name}.admin")), self.address(name)));
        thread::spawn(move || {
            while stopped.recv_timeout(PROBE_PERIOD) == Err(RecvTimeoutError::Timeout) {
                let answering = |words: &str| -> Vec<_> {
                    let says =
                        |admin| fs::read_to_string(admin).and_then(|it| http_get(it.trim(), "/readyz"));
                    let chosen =
                        pods.iter().filter(|(admin, _)| says(admin).is_ok_and(|it| it.starts_with(words)));
                    chosen.map(|(_, address)| *address).collect()
                };
                // A replica that awaits its first call has had the Service publish it.
                service.set_backends(
                    [answering("ok"), answering("not ready: waiting for the API server")].concat(),
                );
            }
        });
    }
}

impl Drop for Replicas<'_> {
    fn drop(&mut self) {
        for name in REPLICAS.iter().filter(|_| thread::panicking()) {
            let log = fs::read_to_string(self.sandbox.dir().join(format!("{name}.log"))).unwrap_or_default();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains(r#""message":"review""#)).collect();
            eprintln!("--- replica {name} ---\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}
