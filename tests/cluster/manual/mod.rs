//! The examples in the docs, taken from their pages and run as they are written.

mod certificates;
mod commands;
mod install;
mod stamps;

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::examples::example;
use crate::support::*;

/// Makes up for what a sandbox lacks: a kubelet, a pod network and a Docker engine.
const STAND_INS: &str = r#"
ownerstamp() { "$0" "$@"; }
cargo() { echo cargo "$@"; }
docker() { echo docker "$@"; }
helm() {
  local word words=()
  for word; do [[ $word == --wait ]] || words+=("$word"); done
  [[ $1 != install ]] || words+=(--values values.yaml)
  command helm "${words[@]}"
}
kubectl() {
  [[ $1 == logs ]] || { command kubectl "$@"; return; }
  # Pods that never ran have empty logs, so any output is a complaint about the flags.
  [[ -z $(command kubectl "$@" 2>&1) ]] && cat ownerstamp.log
}
"#;

/// A control plane without ownerstamp, whose folder can stand for an admin's checkout.
pub fn checkout() -> Sandbox {
    let sandbox = Sandbox::private().bare();
    for folder in ["charts", "certs"] {
        symlink(repository(folder), sandbox.dir().join(folder)).unwrap();
    }
    sandbox.write("values.yaml", &(read(&sandbox, "values.yaml") + "drainSeconds: 0\n"));
    sandbox
}

/// Runs a script as the admin, in the sandbox's folder, with the session's namespace as the context's.
pub fn follow(user: &Session, script: &str) -> Output {
    let sandbox = user.sandbox;
    let mut config = yaml(&read(sandbox, "kubeconfig"));
    config["contexts"][0]["context"]["namespace"] = user.namespace.as_str().into();
    let kubeconfig = sandbox.write(&format!("contexts/{}", user.namespace), &config.to_string());
    let mut bash = sandbox.command("bash");
    bash.args(["-euo", "pipefail", "-c", &format!("{STAND_INS}{script}"), env!("CARGO_BIN_EXE_ownerstamp")]);
    bash.env("KUBECONFIG", kubeconfig).env("HOME", sandbox.dir()).env_remove("NAMESPACE");
    Output { command: script.into(), ..run(bash.current_dir(sandbox.dir()), "") }
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.dir().join(file)).unwrap()
}

/// A block's commands, or those under a help text's `Examples:`. A test has to take them all.
#[track_caller]
fn lines<const N: usize>(block: &str) -> [String; N] {
    let lines = block.rsplit("Examples:").next().unwrap().lines().map(str::trim);
    let commands = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from);
    Vec::from_iter(commands).try_into().expect("another number of commands")
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} not in:\n{text}");
}

/// Does the kubelet's part after an install.
fn start_pods(sandbox: &Sandbox) {
    sandbox.start_server();
    eventually("stamps", || is_stamping(sandbox));
    eventually("pods", || !sandbox.admin().within("ownerstamp").list("v1", "Pod").is_empty());
}

fn is_stamping(sandbox: &Sandbox) -> bool {
    sandbox.admin().dry_run().create(&deployment("probe")).is_stamped()
}
