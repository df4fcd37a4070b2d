//! `clean` on a whole cluster, as a step of the story in `leftovers/whole.rs`.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::{
    common::examples::example,
    leftovers::{Leftover, mess::Mess},
    manual::follow,
};

const CHECKS: &str = "--only=helm-history,unused-config,unused-claim,released-volume,finished-job,dead-autoscaler,\
    dead-budget,dead-service,dead-route,unused-account,dead-binding,unused-role";
/// All that the mess holds, but pods and what a controller derives from a Service.
const KINDS: &str = "namespaces,deployments,replicasets,statefulsets,controllerrevisions,jobs,configmaps,secrets,pvc,pv,\
    services,virtualservices,hpa,pdb,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";

/// By namespace, kind and name.
fn objects(sandbox: &Sandbox) -> BTreeMap<[String; 3], Value> {
    let mut list = sandbox.admin().kubectl(&["get", "-A", "-ojson", KINDS]).json();
    let keyed = |object: Value| {
        let Leftover { namespace, kind, name, .. } = Leftover::new("", &object);
        ([namespace, kind, name], object)
    };
    list["items"].as_array_mut().unwrap().drain(..).map(keyed).collect()
}

pub fn clean_and_restore(mess: &Mess) {
    let (sandbox, file) = (mess.data.sandbox, backup(&mess.data));
    let before = objects(sandbox);
    // A limit removes old history, no backup holds a namespace, and a Helm release still has the mailer.
    let is_cleaned =
        |it: &Leftover| !["old-history", "idle-namespace"].contains(&&*it.check) && it.name != "mailer";
    let leftovers = mess.leftovers().into_iter().filter(is_cleaned);
    let going = BTreeSet::from_iter(leftovers.map(|it| [it.namespace, it.kind, it.name]));

    let [age, idle] = mess.flags();
    let output =
        sandbox.ownerstamp(&["clean", "-A", CHECKS, &age, &idle, "--apply", "--backup", &file]).success();
    assert!(output.contains(&format!("\n{} deleted", going.len())), "{going:#?}\n{output}");
    eventually_eq("exactly the leftovers to go", going.clone(), || {
        let after = objects(sandbox);
        BTreeSet::from_iter(before.keys().filter(|key| !after.contains_key(*key)).cloned())
    });
    assert_every_revision_has_what_it_names(sandbox);

    mess.blog.kubectl(&["rollout", "undo", "deploy/web", "--to-revision=3"]).success();
    mess.shop.helm(&["rollback", "app", "11"]).success();
    [&mess.blog, &mess.shop].into_iter().for_each(|ns| ns.roll_out(&deployment("web")));
    follow_the_docs(&mess.shop);

    follow(&mess.data, &format!("kubectl create -f {file}")).success();
    let restored = objects(sandbox);
    for key in &going {
        let (was, is) = (&before[key], &restored[key]);
        if was.kind() == "Job" {
            assert_eq!(is["spec"]["suspend"], true);
            assert_eq!(is["spec"]["template"]["spec"], was["spec"]["template"]["spec"]);
        } else {
            for path in ["/spec", "/data", "/type", "/roleRef", "/subjects", "/metadata/labels"] {
                assert_eq!(is.pointer(path), was.pointer(path), "{path} of {key:?}");
            }
        }
    }
}

fn assert_every_revision_has_what_it_names(sandbox: &Sandbox) {
    let everywhere = sandbox.admin().within("");
    let mut named = 0;
    for user in [everywhere.list("apps/v1", "ReplicaSet"), everywhere.list("v1", "Pod")].concat() {
        let ns = everywhere.within(user["metadata"]["namespace"].as_str().unwrap());
        let spec = user.pointer("/spec/template/spec").unwrap_or(&user["spec"]);
        let references = [
            ("/containers/0/envFrom/0/configMapRef/name", "ConfigMap"),
            ("/containers/0/envFrom/1/secretRef/name", "Secret"),
            ("/volumes/0/persistentVolumeClaim/claimName", "PersistentVolumeClaim"),
            ("/serviceAccountName", "ServiceAccount"),
        ];
        for object in references
            .iter()
            .filter_map(|(path, kind)| Some(object("v1", kind, spec.pointer(path)?.as_str()?)))
        {
            assert!(!ns.read(&object).is_terminating());
            named += 1;
        }
    }
    assert!(named > 30, "only {named} references were checked");
}

/// Nothing is an hour old yet, so the examples get a flag that lets them find something.
fn follow_the_docs(ns: &Session) {
    let shop = ns.within("shop");
    shop.create(&shop.namespace_object());
    let leftovers = [shop.create(&config_map("unused")), shop.create(&binding("dead", "removed"))];
    let blocks =
        [example("docs/cli.md", "Usage: ownerstamp clean"), example("docs/clean.md", "leftovers.json")];
    for (block, leftover) in blocks.iter().zip(&leftovers) {
        let script = block
            .rsplit("Examples:")
            .next()
            .unwrap()
            .replace("ownerstamp clean", "ownerstamp clean --older-than 0s");
        follow(&shop, &script).success();
        assert_ne!(shop.read(leftover).uid(), leftover.uid());
    }

    follow(&shop, &example("docs/existing-clusters.md", "leftovers.html")).success();
    for file in ["leftovers.html", "leftovers.csv"] {
        assert!(fs::read_to_string(ns.sandbox.dir().join(file)).unwrap().contains("old-history"));
    }
}
