//! The commands, run with only the rights of a namespace's `admin` or `edit` role.

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const POLICY: &str =
    "rules: [{name: team, match: {kinds: [ConfigMap], names: [ruled]}, labels: {team: red}}]";

/// Binds a user of that name to the ClusterRole, in this namespace.
fn bind(ns: &Session, role: &str) {
    ns.create(&object(RBAC, "RoleBinding", role).with(json!({
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": role}],
    })));
    eventually("the binding", || {
        ns.kubectl(&["auth", "can-i", "list", "anchors", "--as", role]).code == Some(0)
    });
}

#[test]
fn a_namespaces_admin_and_its_tenant_can_adopt_draw_and_release() {
    let sandbox = Sandbox::exclusive(POLICY);
    for role in ["admin", "edit"] {
        let ns = sandbox.namespace(&format!("tenant-{role}"));
        bind(&ns, role);
        let run = |args: &[&str]| ns.ownerstamp(&[args, &["--as", role]].concat());
        let owner = ns.create(&service("web"));
        let [web, ruled, declaring] =
            [deployment("web"), config_map("ruled"), secret("declaring").delete_with("svc/web").delay("1s")]
                .map(|it| ns.create_unstamped(&it));
        let plain = ns.create(&config_map("plain"));
        let quota =
            ns.create_unstamped(&object("v1", "LimitRange", "limits").delete_with("svc/web").delay("1s"));

        let report = run(&["adopt", "--apply"]).success();
        for words in ["3 adopted", "which you may not list: ", "you may not change limitranges"] {
            assert!(report.contains(words), "{report}");
        }
        assert_eq!((ns.read(&web).history_limit(), ns.read(&ruled).label("team")), (Some(2), Some("red")));
        assert_eq!([ns.read(&plain), ns.read(&quota)], [plain, quota.clone()]);
        ns.await_anchor(&ns.read(&declaring), "Bound");

        let drawn = run(&["tree", "svc/web"]).success();
        assert!(drawn.contains("/declaring") && drawn.lines().count() < 15, "{drawn}");

        let report = run(&["release", "--apply"]).success();
        assert!(report.contains("3 released") && report.contains("Anchors stay"), "{report}");
        run(&["release", "--purge", "--apply"]).success();
        assert!(!ns.read(&declaring).to_string().contains("ownerstamp.io/"));

        // A release that has to leave an object tied has failed.
        ns.ownerstamp(&["adopt", "--apply", "limitrange/limits"]).success();
        let failed = run(&["release", "--apply"]);
        assert!(failed.code == Some(1) && failed.stdout.contains("failed: LimitRange"), "{failed:?}");
        ns.delete(&owner);
        ns.assert_goes(&quota);
        ns.assert_stay(&[&declaring]);
    }
}

#[test]
fn a_kind_that_is_named_or_a_namespace_that_is_not_theirs_still_fails() {
    let [own, other] = ["tenant-own", "tenant-other"].map(|name| Sandbox::shared().namespace(name));
    bind(&own, "edit");
    assert_eq!(own.ownerstamp(&["adopt", "--as=edit", "--kind=roles"]).code, Some(1));
    for verb in ["adopt", "release"] {
        assert_eq!(other.ownerstamp(&[verb, "--as=edit"]).code, Some(1));
        assert_eq!(own.sandbox.ownerstamp(&[verb, "-A", "--as=edit"]).code, Some(1));
    }
}
