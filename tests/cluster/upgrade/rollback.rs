//! After `helm rollback` to 0.1.0 no tied object is deleted, until the admin goes on as the changelog says.

use super::*;
use crate::common::examples::example;
use crate::manual::follow;

#[test]
#[ignore = "builds 0.1.0 from git history"]
fn a_rollback_deletes_nothing_and_both_ways_to_go_on_work() {
    let installation = Installation::old();
    upgrades_again(&installation);
    stays_on_the_old_release(&installation);
}

/// Objects that were tied by 0.1.0, by this release and by 0.1.0 again, which is running.
struct RolledBack<'a> {
    ns: Session<'a>,
    /// Their owners went after the rollback.
    direct: Vec<Value>,
    anchored: Vec<Value>,
    /// Their owners live.
    bystanders: Vec<Value>,
}

impl<'a> RolledBack<'a> {
    /// `upgrade` leaves this release running.
    fn after(installation: &'a Installation, upgrade: impl FnOnce()) -> Self {
        let ns = installation.sandbox.namespace("rollback");
        let (mut direct, mut anchored, mut bystanders) = (Vec::new(), Vec::new(), Vec::new());
        let mut tie = |when: &str| {
            direct.push(tied(&ns, &format!("direct-{when}"), "0s"));
            anchored.push(tied(&ns, &format!("anchored-{when}"), "1s"));
            bystanders.extend(["0s", "1s"].map(|delay| tied(&ns, &format!("idle-{delay}-{when}"), delay)));
        };
        tie("first");
        upgrade();
        tie("upgraded");
        installation.roll_back();
        tie("rolled-back");

        installation.restart_collector();
        let due: Vec<_> = direct.iter().chain(&anchored).collect();
        due.iter().for_each(|object| ns.delete(&service(object.name())));
        assert_refused(&ns, &due);
        ns.assert_alive(&Vec::from_iter(&bystanders));
        Self { ns, direct, anchored, bystanders }
    }

    fn assert_bystanders_stay_until_their_owners_go(&self) {
        self.ns.assert_stay(&Vec::from_iter(&self.bystanders));
        self.bystanders.iter().for_each(|object| self.ns.delete(&service(object.name())));
        self.bystanders.iter().for_each(|object| self.ns.assert_goes(object));
    }
}

fn upgrades_again(installation: &Installation) {
    let cluster = RolledBack::after(installation, || installation.upgrade());
    let ns = &cluster.ns;

    installation.upgrade();

    cluster.direct.iter().for_each(|object| ns.assert_goes(object));
    ns.assert_stay(&Vec::from_iter(&cluster.anchored));
    assert_scan_holds(ns, &cluster.anchored);
    let [deleted, adopted, left] = &cluster.anchored[..] else { unreachable!() };
    ns.delete(deleted);
    ns.ownerstamp(&["adopt", "--apply", &format!("secret/{}", adopted.name())]).success();
    ns.await_anchor(&ns.read(adopted), "Waiting");
    assert_scan_holds(ns, [left]);
    cluster.assert_bystanders_stay_until_their_owners_go();
    ns.assert_alive(&[adopted, left]);

    let owner = ns.create(&service(adopted.name()));
    ns.await_anchor(&ns.read(adopted), "Bound");
    ns.delete(&owner);
    ns.assert_goes(adopted);
}

fn stays_on_the_old_release(installation: &Installation) {
    let cluster = RolledBack::after(installation, || ());
    let ns = &cluster.ns;

    assert_scan_holds(ns, cluster.anchored.iter().chain(&cluster.direct));
    let (released, others) = (
        [&cluster.direct[0], &cluster.anchored[0]],
        cluster.direct[1..].iter().chain(&cluster.anchored[1..]),
    );
    for object in released {
        ns.ownerstamp(&["release", "--apply", &format!("secret/{}", object.name())]).success();
    }
    follow(ns, &example("CHANGELOG.md", "ownerstamp-installed")).success();

    others.for_each(|object| ns.assert_goes(object));
    cluster.assert_bystanders_stay_until_their_owners_go();
    ns.assert_alive(&released);
}

#[track_caller]
fn assert_scan_holds<'a>(ns: &Session, objects: impl IntoIterator<Item = &'a Value>) {
    let mut held: Vec<_> = objects.into_iter().map(|it| format!("held {}", it.name())).collect();
    held.sort();
    assert_eq!(kept_by_scan(ns), held);
}
