//! What naming an owner costs a create: API calls and CPU.

use crate::{
    audit::Audit,
    load::Target,
    median,
    report::{Goal, count, row, seconds, table},
    reviews,
    support::*,
};

pub fn run() {
    let (audit, sandbox) = Audit::sandbox();
    let (admin, target) = (sandbox.admin(), Target::of(&sandbox));
    let owners: Vec<_> =
        (0..8).map(|n| format!("service/{}", admin.create(&service(&format!("s{n}"))).name())).collect();
    let elsewhere = sandbox.namespace("elsewhere");
    elsewhere.create(&service("far"));

    let plain = widget("x");
    let owned = |owners: &str| plain.clone().delete_with(owners);
    let cases = [
        ("no owner", plain.clone(), Goal::AtMost(0.0)),
        ("a direct owner", owned(&owners[0]).delay("0s"), Goal::None),
        ("a Bound Anchor", owned(&owners[0]), Goal::None),
        ("a Bound Anchor of 8 owners", owned(&owners.join(",")), Goal::None),
        (
            "a Bound Anchor, owner in another namespace",
            owned(&format!("{}/service/far", elsewhere.namespace)),
            Goal::None,
        ),
    ];
    table("A create that names owners");
    for (case, manifest, goal) in cases {
        let references = usize::from(manifest != plain);
        let create = || {
            let created = admin.try_create(&manifest.clone().generate_name("x-")).quiet();
            assert!(created.is_stamped() && created.owner_references().len() == references, "{created}");
            created
        };
        let first = create();
        if case.contains("Anchor") {
            admin.await_anchor(&first, "Bound");
        }
        let calls = median((0..21).map(|_| audit.calls_during(|| drop(create()))));
        row(&format!("API calls, {case}"), count, calls, goal);

        let review = reviews::create(&manifest);
        assert_eq!(target.patched("/mutate", &review).owner_references(), first.owner_references());
        row(
            &format!("CPU, {case}"),
            seconds,
            target.cpu_per_review("/mutate", &review.to_string()),
            Goal::None,
        );
    }
}
