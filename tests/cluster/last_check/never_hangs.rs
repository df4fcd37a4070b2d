//! Deletes that others wait for finish, whatever the last check or its stand-in refuses.

use super::*;

/// A namespace, a CRD and an owner, each with dependents that the garbage collector may not delete.
struct Scene<'a> {
    doomed: Fleet<'a>,
    foreground: Fleet<'a>,
    definition: Value,
    kept: Vec<Value>,
}

impl<'a> Scene<'a> {
    fn new(sandbox: &'a Sandbox, kind: &str) -> Self {
        let [doomed, foreground] = [(); 2].map(|()| Fleet::new(sandbox));
        let definition = doomed.ns.create(&crd("example.com/v1", kind));
        let custom = object("example.com/v1", kind, "tied").delete_with("svc/app").delay("0s");
        foreground.ns.await_intercepted(&custom);
        foreground.ns.create(&custom);
        doomed.dependents();
        let marker = json!({"metadata": {"annotations": {KEEP: "keep"}}}).to_string();
        let kept = [&doomed, &foreground].map(|Fleet { ns, .. }| {
            let kept = ns.create(&service("kept").delete_with("svc/app").delay("0s"));
            ns.request(
                "PATCH",
                &format!("{}/status", ns.path(&kept)),
                "application/merge-patch+json",
                &marker,
            )
            .accepted()
        });
        Scene { doomed, foreground, definition, kept: kept[1..].to_vec() }
    }

    fn assert_deletes_finish(&self) {
        let ns = &self.foreground.ns;
        ns.try_delete(&self.foreground.owners[0], "Foreground").accepted();
        for object in [&self.doomed.ns.namespace_object(), &self.definition] {
            ns.delete(object);
        }
        for object in [&self.foreground.owners[0], &self.doomed.ns.namespace_object(), &self.definition] {
            ns.assert_goes(object);
        }
        ns.assert_alive(&Vec::from_iter(&self.kept));
    }
}

fn deletes_finish(sandbox: Sandbox) {
    sandbox.await_collector();
    let [up, uninstalled, unconfigured] =
        ["Up", "Uninstalled", "Unconfigured"].map(|it| Scene::new(&sandbox, &format!("While{it}")));
    let twins = up.foreground.dependents();
    up.assert_deletes_finish();
    up.foreground.assert_collected(&twins[..4]);
    up.foreground.assert_kept(&up.kept, "kept-unwanted");

    sandbox.admin().within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success();
    sandbox.kill("ownerstamp");
    uninstalled.assert_deletes_finish();
    await_refused(&sandbox, &uninstalled.kept, "[no-last-check]");

    sandbox.admin().delete(&configurations()[2]);
    unconfigured.assert_deletes_finish();
    await_refused(&sandbox, &unconfigured.kept, "[no-last-check]");
    unconfigured.foreground.ns.delete(&unconfigured.kept[0]);
}

#[test]
fn deletes_finish_while_it_is_up_and_after_an_uninstall() {
    deletes_finish(setup().start());
}

#[test]
fn so_they_do_where_all_controllers_share_one_identity() {
    let sandbox = setup().env("MANAGER_FLAGS", "--use-service-account-credentials=false").start();
    let ns = sandbox.namespace("finished");
    ns.create(&service("app"));
    let finished = json!({"spec": {"completions": 0, "ttlSecondsAfterFinished": 0}});
    for delay in ["0s", "1s"] {
        let job = ns.create(
            &job("").generate_name("tied-").delete_with("svc/app").delay(delay).with(finished.clone()),
        );
        assert_eq!(job.owners().len(), 1);
        ns.assert_goes(&job);
    }
    drop(ns);
    deletes_finish(sandbox);
}
