//! The policy file changes under a running server.

use std::fs;

use crate::support::*;

const FLAG: &str = "--policy=policy.yaml";

fn stamps(server: &Server) -> bool {
    server.caller().post("/mutate", &deployment_review("")).unwrap().stamps()
}

fn await_reloads(server: &Server, result: &str, count: usize) {
    let series = format!("ownerstamp_policy_reloads_total{{result=\"{result}\"}}");
    eventually_eq(&series, count as f64, || server.metric(&series));
}

#[test]
fn a_swapped_or_rewritten_policy_takes_effect() {
    let server = Server::start(&[("policy.yaml", "mode: audit\n")], &[FLAG]);
    assert!(!stamps(&server));
    server.volume.swap(&[("policy.yaml", "{}\n")]);
    await_reloads(&server, "ok", 1);
    assert!(stamps(&server));
    fs::write(server.volume.path("policy.yaml"), "\u{feff}mode: audit\r\n").unwrap();
    await_reloads(&server, "ok", 2);
    assert!(!stamps(&server));
}

#[test]
fn a_bad_emptied_or_missing_file_leaves_audit_mode_in_force() {
    let server = Server::start(&[("policy.yaml", "# trial\nmode: audit\n")], &[FLAG]);
    let texts = [Some("# trial\nmode: au"), Some("# trial\nmode:"), Some("# trial\n"), Some(""), None];
    for (earlier, text) in texts.into_iter().enumerate() {
        match text {
            Some(text) => server.volume.swap(&[("policy.yaml", text)]),
            None => fs::remove_file(server.volume.path("..data/policy.yaml")).unwrap(),
        }
        await_reloads(&server, "error", earlier + 1);
        assert!(!stamps(&server), "{text:?}");
        assert_eq!(server.metric("ownerstamp_policy_valid"), 0.0);
        assert_eq!(server.admin_page("/readyz"), "ok\n");
    }
    eventually("the cause in the log", || server.log().contains("policy.yaml: No such file"));

    server.volume.swap(&[("policy.yaml", "mode: enforce\n")]);
    await_reloads(&server, "ok", 1);
    assert!(stamps(&server));
    assert_eq!(server.metric("ownerstamp_policy_valid"), 1.0);
}

#[test]
fn a_bad_or_missing_policy_stops_the_start() {
    let said = Server::spawn(&[("policy.yaml", "historyLimit: 2\nmode: audti\n")], &[FLAG]).await_refusal();
    assert!(said.contains("policy.yaml:2") && said.contains("audti"), "{said}");
    let said = Server::spawn(&[], &[FLAG]).await_refusal();
    assert!(said.contains("policy.yaml: No such file"), "{said}");
}
