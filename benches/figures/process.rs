//! What a process costs, by the kernel's own accounts.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::support::Sandbox;

/// The unit of the times in /proc, on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Pid(pub u32);

impl Pid {
    /// The sandbox's ownerstamp.
    pub fn of(sandbox: &Sandbox) -> Pid {
        Pid(fs::read_to_string(sandbox.dir().join("ownerstamp.pid")).unwrap().trim().parse().unwrap())
    }

    /// User and system time, of all its threads.
    pub fn cpu_seconds(self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
    }

    /// The most that was ever resident; `None` once it has ended.
    fn try_peak_memory(self) -> Option<f64> {
        kibibytes(&format!("{}/status", self.0), "VmHWM")
    }

    pub fn peak_memory(self) -> f64 {
        self.try_peak_memory().expect("a running process")
    }
}

pub fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{file}")).ok()?;
    let (_, value) =
        text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().into())
}

/// A field such as `12 kB`, in bytes.
pub fn kibibytes(file: &str, name: &str) -> Option<f64> {
    Some(proc_field(file, name)?.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
}

/// A child that ends when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Cost {
    pub seconds: f64,
    pub peak_memory: f64,
    pub stdout: String,
}

/// Runs a command, which has to succeed, to its end.
pub fn cost_of(command: &mut Command) -> Cost {
    let started = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = Pid(child.id());
    let watcher = thread::spawn(move || {
        let readings = std::iter::from_fn(|| pid.try_peak_memory());
        readings.inspect(|_| thread::sleep(Duration::from_millis(5))).last().unwrap_or_default()
    });
    let output = child.wait_with_output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Cost { seconds, peak_memory: watcher.join().unwrap(), stdout: String::from_utf8(output.stdout).unwrap() }
}

/// The seconds from `start` until `holds`. Unlike the tests' waits it keeps one short pause.
pub fn seconds_until(what: &str, start: Instant, pause: Duration, mut holds: impl FnMut() -> bool) -> f64 {
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(600), "timed out waiting for {what}");
        thread::sleep(pause);
    }
    start.elapsed().as_secs_f64()
}
