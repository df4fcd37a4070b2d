//! kubectl, helm and ownerstamp itself, run as a user would.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, thread};

use super::*;

static PATH: LazyLock<String> = LazyLock::new(|| {
    let tools = run(&mut Command::new(repository("scripts/tools")), "").success();
    format!("{}:{}", tools.trim(), env::var("PATH").unwrap())
});

#[derive(Debug)]
pub struct Output {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Insists on exit code 0, and returns stdout.
    #[track_caller]
    pub fn success(&self) -> String {
        assert_eq!(self.code, Some(0), "{} failed:\n{}{}", self.command, self.stdout, self.stderr);
        self.stdout.clone()
    }

    /// Insists on another exit code, and returns stderr.
    #[track_caller]
    pub fn failure(&self) -> String {
        assert_ne!(self.code, Some(0), "{} succeeded:\n{}{}", self.command, self.stdout, self.stderr);
        self.stderr.clone()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    /// The lines in which kubectl or helm passed on a warning of ours.
    pub fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.contains("Warning: ownerstamp: ")).collect()
    }
}

pub fn run(command: &mut Command, stdin: &str) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(stdin.as_bytes()));
        child.wait_with_output().unwrap()
    });
    Output {
        command: format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>()),
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

impl Sandbox {
    /// Any program, with the tools on its PATH and the admin's kubeconfig.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &*PATH).env("KUBECONFIG", self.kubeconfig());
        command.env("KUBECACHEDIR", self.dir().join("kube-cache"));
        command
    }

    /// The binary under test, as the admin.
    pub fn ownerstamp(&self, args: &[&str]) -> Output {
        run(self.command(env!("CARGO_BIN_EXE_ownerstamp")).args(args), "")
    }
}

impl Session<'_> {
    pub fn kubectl(&self, args: &[&str]) -> Output {
        run(self.tool("kubectl", "--token").args(args), "")
    }

    /// `kubectl ARGS -f -`, with the object on stdin.
    pub fn kubectl_with(&self, args: &[&str], object: &Value) -> Output {
        run(self.tool("kubectl", "--token").args(args).args(["-f", "-"]), &object.to_string())
    }

    pub fn helm(&self, args: &[&str]) -> Output {
        run(self.tool("helm", "--kube-token").args(args), "")
    }

    /// Installs or upgrades the release `app`, from a chart that holds just these objects.
    pub fn helm_upgrade(&self, objects: &[Value], flags: &[&str]) -> Output {
        let chart = repository("tests/fixtures/any-chart");
        let values = json!({"objects": objects}).to_string();
        let args = ["upgrade", "--install", "app", chart.to_str().unwrap(), "--values", "-"];
        run(self.tool("helm", "--kube-token").args(args).args(flags), &values)
    }

    fn tool(&self, program: &str, token_flag: &str) -> Command {
        let mut command = self.sandbox.command(program);
        command.args(["--namespace", &self.namespace]);
        if let Some(token) = &self.token {
            command.args([token_flag, token]);
        }
        command
    }
}
