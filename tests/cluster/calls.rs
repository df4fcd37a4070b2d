//! What the API server sends us, and what it filters out itself.

use crate::support::*;

#[test]
fn the_usual_create_costs_one_call_and_busy_kinds_none() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("calls");
    let owner = ns.create(&service("owner"));
    let calls = || sandbox.metric("ownerstamp_reviews_total", &[]);
    // What earlier tests left behind can only add calls, so one clean count settles it.
    let assert_calls = |what: &str, expected: f64, write: &dyn Fn()| {
        eventually_eq(&format!("the calls for {what}"), expected, || {
            let before = calls();
            write();
            calls() - before
        });
    };
    let create = |manifest: &Value| ns.create(&manifest.clone().generate_name("x-"));

    for manifest in [deployment("x"), widget("x"), config_map("x").delete_with("service/owner")] {
        assert_calls(manifest.kind(), 1.0, &|| drop(create(&manifest)));
    }
    assert_calls("an operator's Deployment", 1.0, &|| drop(create(&deployment("x").controlled_by(&owner))));
    let dependent = deployment("x").delete_with("service/owner");
    assert_calls("a Deployment that declares an owner", 1.0, &|| drop(create(&dependent)));
    assert_calls("a whole rollout", 1.0, &|| ns.roll_out(&create(&deployment("x"))));
    assert_calls("a plain delete", 1.0, &|| ns.delete(&create(&deployment("x"))));

    let unconcerned = [
        pod("x"),
        pod("x").owned_by(&owner),
        lease("x"),
        event("x", &ns.namespace),
        config_map("x"),
        secret("x"),
        service("x"),
    ];
    for manifest in unconcerned {
        assert_calls(manifest.kind(), 0.0, &|| ns.delete(&ns.label(&create(&manifest), "a", "b")));
    }
}
