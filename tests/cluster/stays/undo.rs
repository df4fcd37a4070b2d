//! `kubectl rollout undo` copies an old ReplicaSet's annotations back onto its Deployment.

use super::*;

/// A Deployment that goes with Service `old`, after its first rollout, and its untouched twin.
struct Scene<'a> {
    ns: Session<'a>,
    web: Value,
    twin: Value,
}

impl<'a> Scene<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let ns = sandbox.namespace("undo");
        ns.create(&service("old"));
        let [web, twin] =
            ["web", "twin"].map(|name| bound(&ns, deployment(name).delete_with("svc/old").delay("1s")));
        ns.roll_out(&web);
        Scene { ns, web, twin }
    }

    /// Changes annotations, and with a version the pod template too.
    fn change(&self, annotations: Value, version: Option<u32>) {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.ns.patch(&self.web, &version.into_iter().fold(patch, Object::version));
        self.ns.roll_out(&self.web);
    }

    fn undo(&self) -> Output {
        let output = self.ns.kubectl(&["rollout", "undo", "deployment/web"]);
        output.success();
        self.ns.roll_out(&self.web);
        output
    }

    #[track_caller]
    fn undo_restores_the_declaration_but_no_owner(&self) {
        let output = self.undo();
        let web = self.ns.read(&self.web);
        assert_eq!((web.annotation(DELETE_WITH), web.annotation(KEEP)), (Some("svc/old"), None));
        web.assert_unowned();
        assert!(output.warnings().iter().any(|line| line.contains("[outdated-record]")), "{output:?}");
    }

    #[track_caller]
    fn only_the_twin_goes(&self) {
        self.ns.delete(&service("old"));
        self.ns.assert_goes(&self.twin);
        self.ns.assert_stay(&[&self.web]);
    }
}

fn undoing_gives_no_owner(annotations: Value) {
    let scene = Scene::new(Sandbox::shared());
    scene.change(annotations, Some(1));
    scene.undo_restores_the_declaration_but_no_owner();
    scene.only_the_twin_goes();
}

#[test]
fn it_does_not_bring_back_a_withdrawn_owner() {
    undoing_gives_no_owner(json!({DELETE_WITH: null}));
}

#[test]
fn it_does_not_bring_back_an_earlier_owner() {
    undoing_gives_no_owner(json!({DELETE_WITH: "svc/new"}));
}

#[test]
fn it_does_not_bring_back_a_shorter_delay() {
    undoing_gives_no_owner(json!({DELETE_DELAY: "1h"}));
}

#[test]
fn it_does_not_tie_an_object_by_removing_its_keep_marker() {
    undoing_gives_no_owner(json!({KEEP: "keep"}));
}

/// The running ReplicaSet then has the new record beside the old declaration.
#[test]
fn it_does_not_bring_back_an_owner_that_was_withdrawn_without_a_rollout() {
    let scene = Scene::new(Sandbox::shared());
    scene.change(json!({DELETE_WITH: null}), None);
    scene.change(json!({}), Some(1));
    scene.undo_restores_the_declaration_but_no_owner();
    scene.only_the_twin_goes();
}

#[test]
fn nor_after_a_rollout_that_the_server_missed() {
    let sandbox = Sandbox::exclusive("{}");
    let scene = Scene::new(&sandbox);
    scene.change(json!({DELETE_WITH: null}), None);
    sandbox.stop_server();
    scene.ns.try_patch(&scene.web, &json!({}).version(1));
    sandbox.start_server();
    scene.change(json!({}), Some(1));
    scene.undo_restores_the_declaration_but_no_owner();
    scene.only_the_twin_goes();
}

#[test]
fn undoing_back_and_forth_does_not_bring_it_back_either() {
    let scene = Scene::new(Sandbox::shared());
    scene.change(json!({}), Some(1));
    scene.change(json!({DELETE_WITH: null}), None);
    for _ in 0..3 {
        scene.undo();
        scene.ns.read(&scene.web).assert_unowned();
    }
    scene.only_the_twin_goes();
}

#[test]
fn it_keeps_an_owner_that_never_changed() {
    let scene = Scene::new(Sandbox::shared());
    scene.change(json!({}), Some(1));
    assert_eq!(scene.undo().warnings(), [""; 0]);
    scene.ns.assert_stay(&[&scene.web]);
    scene.ns.delete(&service("old"));
    scene.ns.assert_goes(&scene.web);
}

#[test]
fn adopt_confirms_the_declaration_that_it_brought_back() {
    let scene = Scene::new(Sandbox::shared());
    scene.change(json!({DELETE_WITH: null}), Some(1));
    scene.undo_restores_the_declaration_but_no_owner();
    scene.ns.assert_stay(&[&scene.web]);

    scene.ns.await_anchor(&scene.ns.annotate(&scene.web, ADOPT, "true"), "Bound");
    scene.ns.delete(&service("old"));
    scene.ns.assert_goes(&scene.web);
}
