//! What all commands share, and faults that a real API server does not show on demand.

pub mod common;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::symlink,
    path::Path,
    process::{Command, Output, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use common::{examples::example, http_get};
use serde_json::{Value, json};

const BIN: &str = env!("CARGO_BIN_EXE_ownerstamp");
const COMMANDS: [&str; 8] = ["serve", "explain", "scan", "clean", "adopt", "release", "tree", "completions"];
const WIDGETS: &str = "/apis/example.com/v1/widgets";

fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("COLUMNS", "120").env("KUBECONFIG", "/nonexistent").env("PATH", "/usr/bin:/bin");
    command
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_one_line(output: &Output, words: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.lines().count() == 1 && said.contains(words),
        "{output:?}"
    );
}

/// An API server on loopback with Namespaces and Widgets. `answer` has the first say on each request's head.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    fn start(answer: impl Fn(&str) -> Option<(u16, Value)> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                let (code, body) = answer(&head).unwrap_or_else(|| (200, Self::usual(&head)));
                requests.lock().unwrap().push(head);
                let body = body.to_string();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        mock
    }

    fn usual(head: &str) -> Value {
        let group = |name: &str, kind: &str, plural: &str| {
            let verbs = ["get", "list", "watch", "delete"];
            let resource = json!({"resource": plural, "responseKind": {"kind": kind}, "scope": "Cluster", "verbs": verbs});
            json!({"items": [{"metadata": {"name": name}, "versions": [{"version": "v1", "resources": [resource]}]}]})
        };
        match head.split([' ', '?']).nth(1).unwrap_or("") {
            "/api" => group("", "Namespace", "namespaces"),
            "/apis" => group("example.com", "Widget", "widgets"),
            "/version" => json!({"major": "1", "minor": "34"}),
            path if path.ends_with("definitions") => page(&["widgets.example.com"], ""),
            _ => page(&[], ""),
        }
    }

    fn scan(&self, user: Value) -> Output {
        scan(json!({"server": self.url}), user, &[])
    }
}

fn page(names: &[&str], next: &str) -> Value {
    let items = Vec::from_iter(names.iter().map(|name| json!({"metadata": {"name": name, "uid": name}})));
    json!({"metadata": {"continue": next}, "items": items})
}

/// Scans through a context that is not the current one.
fn scan(cluster: Value, user: Value, flags: &[&str]) -> Output {
    let config = json!({
        "current-context": "another",
        "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    command(BIN)
        .args(["scan", "-oname", "--context=test", "--kubeconfig"])
        .arg(file.path())
        .args(flags)
        .output()
        .unwrap()
}

#[test]
fn the_reference_is_the_commands_own_help() {
    let help = |words: &[&str]| {
        let text = stdout(command(BIN).args(words).arg("--help"));
        format!(
            "```text\n{}```\n",
            text.lines().map(|line| format!("{}\n", line.trim_end())).collect::<String>()
        )
    };
    let mut generated =
        format!("# Commands\n\n<!-- Generated: UPDATE=1 cargo test --test cli -->\n\n{}", help(&[]));
    for name in COMMANDS {
        let help = help(&[name]);
        assert!(help.contains("Examples:"), "{name} has no examples");
        generated += &format!("\n## {name}\n\n{help}");
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "docs/cli.md is stale; run this test with UPDATE=1"
    );
}

#[test]
fn the_reference_has_every_command() {
    let overview = example("docs/cli.md", "Usage: ownerstamp <COMMAND>");
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    assert_eq!(Vec::from_iter(names), COMMANDS);
}

#[test]
fn the_first_example_of_serve_needs_no_cluster_and_the_second_is_valid() {
    use clap::Parser;

    let help = example("docs/cli.md", "Usage: ownerstamp serve");
    let lines = Vec::from_iter(help.lines().filter(|line| line.starts_with("  ownerstamp ")));
    let [alone, in_a_pod] = lines[..] else { panic!("{lines:?}") };
    assert!(ownerstamp::cli::Cli::try_parse_from(in_a_pod.split_whitespace()).is_ok());

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("policy.yaml"), "mode: audit").unwrap();
    let mut serve = command(BIN);
    serve.args(alone.split_whitespace().skip(1)).args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    let mut server = serve.current_dir(&folder).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok);
    let admin =
        log.find_map(|line| Some(serde_json::from_str::<Value>(&line).ok()?["admin"].as_str()?.to_owned()));
    let metrics = admin.and_then(|address| http_get(&address, "/metrics").ok());
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(metrics.unwrap().contains("ownerstamp_policy_valid 1"));
}

#[test]
fn as_a_kubectl_plugin_it_calls_itself_so() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-ownerstamp");
    symlink(BIN, &plugin).unwrap();
    assert!(stdout(command(plugin).args(["scan", "--help"])).contains("Usage: kubectl ownerstamp scan"));
}

#[test]
fn bash_completes_a_flag() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(ownerstamp scan --fail); COMP_CWORD=2
        _ownerstamp ownerstamp --fail scan; echo "${COMPREPLY[@]}""#;
    assert_eq!(stdout(command("bash").args(["-c", script, BIN])), "--fail-on\n");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let manifest = tempfile::NamedTempFile::new().unwrap();
    fs::write(&manifest, "{apiVersion: v1, kind: Pod, metadata: {name: a}}").unwrap();
    for args in [["completions", "bash"], ["explain", manifest.path().to_str().unwrap()]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(BIN).args(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(141), &b""[..]));
    }
}

#[test]
fn an_empty_namespace_or_selector_is_refused_and_never_means_everything() {
    for flag in ["--namespace=", "--selector= "] {
        let output = command(BIN).args(["release", "--apply", flag]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("it is empty"), "{output:?}");
    }
}

#[test]
fn no_cluster_gets_one_line() {
    for args in [&["scan"][..], &["adopt"], &["release"], &["tree", "deploy/web"]] {
        assert_one_line(&command(BIN).args(args).output().unwrap(), "no cluster to ask");
    }
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", hangs_up.local_addr().unwrap());
    thread::spawn(move || hangs_up.incoming().for_each(drop));
    assert_one_line(&scan(json!({"server": server}), json!({}), &[]), &format!("cannot reach {server}"));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = json!({"server": format!("http://{}", silent.local_addr().unwrap())});
    assert_one_line(&scan(server, json!({}), &["--request-timeout=1s"]), "did not answer within 1s");
}

#[test]
fn a_malformed_kubeconfig_is_not_quoted() {
    let output = scan(json!({"server": ["hunter2"]}), json!({"token": "hunter2"}), &[]);
    assert_one_line(&output, "the kubeconfig is malformed at line 1");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("hunter2"));
}

#[test]
fn a_token_that_expires_in_the_middle_gets_one_line() {
    let mock = Mock::start(|head| head.contains(WIDGETS).then(|| (401, json!({"message": "Unauthorized"}))));
    assert_one_line(&mock.scan(json!({"token": "old"})), "may have expired");
}

#[test]
fn an_aggregated_api_that_refuses_the_credentials_does_not_stop_a_scan() {
    let mock = Mock::start(|head| match head {
        _ if head.contains("definitions") => Some((200, page(&[], ""))),
        _ => head.contains(WIDGETS).then(|| (401, json!({}))),
    });
    let output = mock.scan(json!({}));
    assert!(
        output.status.success() && output.stderr.starts_with(b"ownerstamp: not scanned: widgets"),
        "{output:?}"
    );
}

#[test]
fn a_credential_plugin_is_run_and_its_failure_is_told() {
    let plugin = |script: &str| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}});
    let mock = Mock::start(|head| (!head.contains("Bearer fresh")).then(|| (401, json!({}))));
    assert!(mock.scan(plugin(r#"echo '{"status": {"token": "fresh"}}'"#)).status.success());
    assert_one_line(&mock.scan(plugin("exit 3")), "credential plugin failed");
}

#[test]
fn the_kubeconfigs_proxy_is_used() {
    let (server, proxy) = (Mock::start(|_| None), Mock::start(|_| Some((403, json!({})))));
    assert_one_line(
        &scan(json!({"server": server.url, "proxy-url": proxy.url}), json!({}), &[]),
        "cannot reach",
    );
    assert!(proxy.requests.lock().unwrap()[0].starts_with(&server.url.replace("http://", "CONNECT ")));
    assert!(server.requests.lock().unwrap().is_empty());
}

#[test]
fn an_expired_page_token_is_survived_with_or_without_a_new_one() {
    for offer in ["newer", ""] {
        let has_expired = Mutex::new(false);
        let mock = Mock::start(move |head| {
            let mut has_expired = has_expired.lock().unwrap();
            let token = head.split_once("continue=").and_then(|(_, rest)| rest.split(' ').next());
            head.contains(WIDGETS).then(|| match token {
                None => (200, page(&["a"], if *has_expired { "newer" } else { "old" })),
                Some("old") => {
                    *has_expired = true;
                    (410, json!({"reason": "Expired", "metadata": {"continue": offer}}))
                }
                Some(_) => (200, page(&["b"], "")),
            })
        });
        let output = mock.scan(json!({}));
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            (&b"widget.example.com/a\nwidget.example.com/b\n"[..], &b""[..])
        );
    }
}

#[test]
fn a_scan_only_reads_and_only_metadata_where_that_will_do_and_waits_out_a_busy_server() {
    let was_busy = Mutex::new(false);
    let mock = Mock::start(move |head| {
        let is_first = head.contains(WIDGETS) && !std::mem::replace(&mut *was_busy.lock().unwrap(), true);
        is_first.then(|| (429, json!({})))
    });
    let output = scan(json!({"server": mock.url}), json!({}), &["--only=unstamped"]);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let requests = mock.requests.lock().unwrap();
    assert!(requests.iter().all(|head| head.starts_with("GET ")));
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.contains(WIDGETS) && it.contains("as=PartialObjectMetadataList"))
            .count(),
        2
    );
}

#[test]
fn check_policy_prints_each_warning_once_and_passes() {
    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policy, "rules: [{name: a, match: {kinds: [Secret]}, finishedJobTtl: 1h}]").unwrap();
    let output = command(BIN).arg("check-policy").arg(policy.path()).output().unwrap();
    let warnings = String::from_utf8_lossy(&output.stderr).matches("reaches no Job").count();
    assert_eq!((output.status.code(), warnings), (Some(0), 1), "{output:?}");
}
