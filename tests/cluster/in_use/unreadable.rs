//! A list that cannot be had means "in use". `src/cluster/usage.rs` tests those that fail or are cut short.

use super::*;

#[test]
fn nothing_goes_while_a_list_is_forbidden_and_all_does_afterwards() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("forbidden-users");
    let owner = ns.create(&service("owner"));
    let [owned, unguarded] = [secret("owned"), service("unguarded")]
        .map(|it| ns.create(&it.delete_with("service/owner").delay("0s")));
    let unused = ns.create(&when_unused(config_map("unused"), DELAY));
    let user = ns.create(&using(idle(stateful_set("web")), &unused));
    await_user(&ns, &unused, "StatefulSet/");
    ns.delete(&user);
    await_unused(&ns, &unused);

    let restore = sandbox.revoke("list", "replicationcontrollers");
    let question = ["auth", "can-i", "list", "rc", "--as=system:serviceaccount:ownerstamp:ownerstamp"];
    eventually("the right to be gone", || ns.kubectl(&question).code == Some(1));
    eventually("the hold", || {
        ns.anchor_of(&unused)["status"]["held"]
            .to_string()
            .contains("replicationcontrollers cannot be listed")
    });
    let refusals = || sandbox.metric("ownerstamp_kept_total", &[("reason", "kept-unverified")]);
    let before = refusals();
    ns.delete(&owner);
    ns.assert_goes(&unguarded);
    eventually("the garbage collector to be refused", || refusals() > before + 2.0);
    ns.assert_alive(&[&owned, &unused]);

    restore();
    [&owned, &unused].into_iter().for_each(|stored| ns.assert_goes(stored));
}
