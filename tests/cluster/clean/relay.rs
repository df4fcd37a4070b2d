//! A way to the sandbox's API server on which a test can act between two requests of a command.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::*;

/// Runs ownerstamp through `kubectl proxy`, which makes its requests readable. `before` sees each piece that the
/// command sends, and none passes until it returns.
pub fn ownerstamp(ns: &Session, args: &[&str], before: impl FnMut(&str) + Send) -> Output {
    let proxy = ns.sandbox.command("kubectl").args(["proxy", "--port=0"]).stdout(Stdio::piped()).spawn();
    let (mut proxy, mut greeting) = (Running(proxy.unwrap()), String::new());
    BufReader::new(proxy.0.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
    let upstream = greeting.split_whitespace().last().unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let config = json!({
        "current-context": "relay",
        "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay"}}],
        "clusters": [{"name": "relay", "cluster": {"server": format!("http://{address}")}}],
        "users": [{"name": "relay", "user": {}}],
    });
    let config = ns.sandbox.write(&format!("{}.kubeconfig", ns.namespace), &config.to_string());
    let (before, is_done) = (&Mutex::new(before), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            for mut client in listener.incoming().flatten().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let mut server = TcpStream::connect(upstream).unwrap();
                let (mut answers, mut caller) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                // Small writes would each wait for the last one's acknowledgement.
                [&server, &client].into_iter().for_each(|stream| stream.set_nodelay(true).unwrap());
                thread::spawn(move || io::copy(&mut answers, &mut caller));
                scope.spawn(move || {
                    let mut buffer = [0; 16 << 10];
                    while let Ok(length @ 1..) = client.read(&mut buffer) {
                        before.lock().unwrap()(&String::from_utf8_lossy(&buffer[..length]));
                        server.write_all(&buffer[..length]).unwrap();
                    }
                    let _ = server.shutdown(Shutdown::Both);
                });
            }
        });
        let output = ns.ownerstamp(&[args, &["--kubeconfig", &config]].concat());
        is_done.store(true, Ordering::Relaxed);
        let _wakes_the_listener = TcpStream::connect(address);
        output
    })
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
