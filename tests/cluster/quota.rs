//! A quota on Anchors costs the reference, and the warning names the quota.

use crate::support::*;

#[test]
fn an_anchor_past_a_quota_is_not_blamed_on_the_servers_rights() {
    let ns = Sandbox::shared().namespace("quota");
    let hard = json!({"spec": {"hard": {"count/anchors.ownerstamp.io": "0"}}});
    ns.create(&object("v1", "ResourceQuota", "anchors").with(hard.clone()));
    let status = format!("/api/v1/namespaces/{}/resourcequotas/anchors/status", ns.namespace);
    let patch = json!({"status": hard["spec"]}).to_string();
    ns.request("PATCH", &status, "application/merge-patch+json", &patch).accepted();

    let mut tries = 0;
    let reply = eventually_some("the quota to be in force", || {
        tries += 1;
        let dependent =
            config_map("").generate_name("dependent-").delete_with(&format!("service/web-{tries}"));
        Some(ns.try_create(&dependent)).filter(|reply| reply.accepted().owner_references().is_empty())
    });
    reply.warned(&["ResourceQuota", "[owner-unresolved]"]);
}
