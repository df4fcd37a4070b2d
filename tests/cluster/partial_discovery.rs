//! A kind that discovery leaves out for a while still has objects.

use crate::support::*;

fn rules_name(sandbox: &Sandbox, hook: &str, resource: &str) -> bool {
    let hooks = sandbox.webhooks();
    let hook = hooks.iter().find(|it| it["name"] == format!("{hook}.ownerstamp.io")).unwrap();
    hook["rules"].to_string().contains(&format!("\"{resource}\""))
}

/// Hands a group to an aggregated API server that does not answer.
pub fn take_down(ns: &Session, group: &str) -> Value {
    let api =
        object("apiregistration.k8s.io/v1", "APIService", &format!("v1.{group}")).with(json!({"spec": {
            "group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "insecureSkipTLSVerify": true, "service": {"namespace": ns.namespace, "name": "missing"},
        }}));
    if ns.exists(&api) {
        ns.replace(&api)
    } else {
        ns.create(&api)
    };
    eventually("the API to be seen down", || unscanned(ns).contains(group));
    api
}

fn unscanned(ns: &Session) -> String {
    ns.ownerstamp(&["scan", "-ojson"]).json()["notScanned"].to_string()
}

fn unused_anchors(ns: &Session) -> usize {
    ns.ownerstamp(&["scan", "-oname", "--only=unused-anchor", "--anchor-age=0s"]).success().lines().count()
}

#[test]
fn a_kind_whose_api_is_down_stays_intercepted_and_keeps_its_anchors() {
    let sandbox = Sandbox::private().start();
    sandbox.await_collector();
    let ns = sandbox.namespace("down");
    let dependent = ns.create(&widget("dependent").delete_with("service/never"));
    let anchor = ns.anchor_of(&dependent);
    let api = take_down(&ns, "example.com");

    // Its CRD makes the server read discovery again.
    let sentinel = ns.create(&crd("sentinel.example.org/v1", "Sentinel"));
    eventually("the new kind to be registered", || rules_name(&sandbox, "stamps", "sentinels"));
    assert!(rules_name(&sandbox, "orphans", "widgets") && rules_name(&sandbox, "stamps", "widgets"));
    ns.delete(&sentinel);
    eventually("the removed kind to be unregistered", || !rules_name(&sandbox, "stamps", "sentinels"));

    assert_eq!(unused_anchors(&ns), 0);
    let refused = ns.ownerstamp(&["release", "--apply"]);
    assert!(
        refused.code == Some(1) && refused.stdout.contains("example.com cannot be listed"),
        "{refused:?}"
    );
    ns.assert_alive(&[&anchor]);

    ns.delete(&api);
    eventually("the API to be back", || {
        unscanned(&ns) == "[]" && ns.request("GET", &ns.path(&dependent), "", "").is_success()
    });
    take_down(&ns, "metrics.k8s.io");
    ns.delete(&ns.create(&config_map("brief").delete_with("service/other")));
    eventually_eq("the unused Anchor to be found", 1, || unused_anchors(&ns));
    ns.ownerstamp(&["release", "--apply"]).success();
    assert_eq!(ns.anchors(), [Value::Null; 0]);
    ns.assert_not_collected(&[&dependent]);
}
