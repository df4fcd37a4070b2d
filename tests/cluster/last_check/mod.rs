//! The last check on the garbage collector's delete, and the policy that stands in for it.

mod copies;
mod never_hangs;
mod reports;
mod tombstones;
mod unseen;

use crate::support::*;

const KEEP: &str = "helm.sh/resource-policy";

/// A sandbox in which ClusterWidgets may be owners, so that a cluster-scoped object can have a direct one.
fn setup() -> Setup {
    Sandbox::private()
        .helm_flags(&["--set=ownerKinds={widgets.example.com,clusterwidgets.example.com},drainSeconds=0"])
}

/// A built-in, a custom and a cluster-scoped dependent, each once direct and once anchored.
struct Fleet<'a> {
    ns: Session<'a>,
    owners: [Value; 2],
}

impl<'a> Fleet<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let ns = sandbox.namespace("fleet");
        let owners = [service("app"), object("example.com/v1", "ClusterWidget", &ns.namespace)];
        Fleet { owners: owners.map(|owner| ns.create(&owner)), ns }
    }

    fn dependents(&self) -> Vec<Value> {
        let cluster_scoped = cluster_role("").delete_with(&format!("clusterwidget/{}", self.ns.namespace));
        let kinds = [secret("").delete_with("svc/app"), widget("").delete_with("svc/app"), cluster_scoped];
        let manifests = kinds.iter().flat_map(|kind| ["0s", "1s"].map(|delay| kind.clone().delay(delay)));
        let stored: Vec<_> = manifests.map(|it| self.ns.create(&it.generate_name("dependent-"))).collect();
        let is_anchored: Vec<_> = stored.iter().map(|it| it.owners()[0].contains("Anchor/")).collect();
        assert_eq!(is_anchored, [false, true].repeat(3));
        stored
    }

    /// Waits until the Anchors are Bound under the registration of the moment.
    fn await_bound(&self) {
        let probe = self.ns.create(&secret("").generate_name("probe-").delete_with("svc/app").delay("1h"));
        let validating = self.ns.read(&configurations()[1]);
        let since = validating.annotation("ownerstamp.io/in-force-since").unwrap();
        let epoch = format!("{}/{since}", validating.uid());
        self.ns.delete(&probe);
        eventually("the Anchors to be Bound anew", || {
            let anchors =
                [self.ns.anchors(), self.ns.list("ownerstamp.io/v1alpha1", "ClusterAnchor")].concat();
            let is_ours =
                |it: &&Value| self.owners.iter().any(|owner| it["spec"]["owners"][0]["name"] == owner.name());
            anchors.iter().filter(is_ours).all(|anchor| anchor["status"]["installation"] == epoch)
        });
    }

    fn delete_owners(&self) {
        self.owners.iter().for_each(|owner| self.ns.delete(owner));
    }

    /// Each goes, and its Event names it.
    #[track_caller]
    fn assert_collected(&self, dependents: &[Value]) {
        for dependent in dependents {
            self.ns.assert_goes(dependent);
            let note = self.ns.await_event(dependent, "Collected");
            assert!(note.contains(dependent.name()) && note.contains(DELETE_WITH), "{note}");
        }
    }

    /// The garbage collector has tried to delete each, and was refused for this reason.
    #[track_caller]
    fn assert_kept(&self, dependents: &[Value], reason: &str) {
        for dependent in dependents {
            let note = self.ns.await_event(dependent, "Kept");
            assert!(note.ends_with(&format!("[{reason}]")), "{note}: {dependent}");
        }
        self.ns.assert_alive(&Vec::from_iter(dependents));
    }
}

/// Waits until the controller manager's log shows that a delete of each object failed with these words.
#[track_caller]
fn await_refused(sandbox: &Sandbox, objects: &[Value], words: &str) {
    for object in objects {
        eventually(&format!("the collector to be refused {}: {words}", object.name()), || {
            let log = std::fs::read_to_string(sandbox.dir().join("manager.log")).unwrap();
            log.lines().any(|line| line.contains(object.uid()) && line.contains(words))
        });
    }
}
