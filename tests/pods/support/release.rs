//! ownerstamp's Helm release.

use super::*;

const OURS: &str = "--selector=app.kubernetes.io/name=ownerstamp";

#[derive(Clone, Copy, Debug)]
pub enum Helm {
    V3,
    V4,
}

impl Helm {
    fn program(self) -> String {
        match self {
            Helm::V3 => {
                let mut tools = std::process::Command::new(repository("scripts/tools"));
                let folders = run(tools.arg("deployers"), "").success();
                let mut candidates = folders.trim().split(':').map(|folder| format!("{folder}/helm3"));
                candidates.find(|it| std::fs::exists(it).unwrap()).unwrap()
            }
            Helm::V4 => "helm".into(),
        }
    }
}

impl Cluster {
    /// The admin in ownerstamp's namespace.
    pub fn own(&self) -> Session<'_> {
        self.admin().within("ownerstamp")
    }

    /// `helm VERB --wait` on the release. An install or upgrade gets the chart, the image and no other value.
    pub fn helm(&self, helm: Helm, verb: &str, flags: &[&str]) -> Output {
        let mut command = self.command(helm.program());
        command.args([verb, "ownerstamp"]);
        if verb != "rollback" {
            command.arg(repository("charts/ownerstamp")).arg("--values").arg(self.dir().join("values.yaml"));
        }
        run(command.args(["--namespace=ownerstamp", "--wait", "--timeout=3m"]).args(flags), "")
    }

    /// The flag that gives Helm this policy as a file.
    pub fn policy_flag(&self, policy: &str) -> String {
        format!("--set-file=policy={}", self.write("policy.yaml", policy))
    }

    /// The history limit that a new Deployment would get, if the write is answered.
    pub fn stamped_limit(&self) -> Option<i64> {
        let reply = self.admin().dry_run().try_create(&deployment("probe"));
        reply.is_success().then(|| reply.accepted().history_limit()).flatten()
    }

    pub(super) fn has_default_release(&self) -> bool {
        let values = self.own().helm(&["get", "values", "ownerstamp", "--output=json"]);
        values.code == Some(0) && values.json().as_object().is_some_and(|it| it.keys().eq(["image"]))
    }

    /// Removes all of ownerstamp but its namespace, quickly and with no care for what was tied.
    pub fn remove_release(&self) {
        let own = self.own();
        own.helm(&["uninstall", "ownerstamp", "--ignore-not-found"]).success();
        let kept =
            "validatingwebhookconfiguration,validatingadmissionpolicybinding,validatingadmissionpolicy";
        own.kubectl(&["delete", kept, OURS]).success();
        eventually("the pods to end", || own.list("v1", "Pod").is_empty());
        // Otherwise the CRD waits for a garbage collector that may take 30 s to learn of the kind.
        eventually("the Anchors to lose their finalizers", || {
            let anchors = own.request("GET", "/apis/ownerstamp.io/v1alpha1/anchors", "", "");
            let free =
                |it: &Value| own.try_patch(it, &json!({"metadata": {"finalizers": null}})).is_success();
            anchors.status == 404 || anchors.accepted()["items"].as_array().unwrap().iter().all(free)
        });
        own.kubectl(&["delete", "crd", OURS, "--timeout=3m"]).success();
    }
}
