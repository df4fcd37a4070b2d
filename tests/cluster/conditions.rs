//! The match conditions give the same answer in Rust as in the API server.

use fastrand::Rng;
use ownerstamp::{
    kinds::{Catalog, Kind},
    policy::Policy,
    register::{
        Hook,
        condition::{Attributes, Condition},
        wanted,
    },
    settings::Settings,
};

use crate::support::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const POLICY: &str = r#"
checks: {brokenOwnerReference: deny, historyAbove: {max: 4, action: deny}}
rules:
  - {name: owners, match: {kinds: [Widget.example.com]}, deleteWith: creator}
  - {match: {kinds: [Job]}, require: {labels: {team: a}, action: warn}}
  - match: {namespaces: ["cond*"], names: ["x?", "x??"], creators: ["adm?n", "a\"b\\c"], selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}
    require: {labels: {team: a}, deleteWith: true}"#;
const UIDS: [&str; 2] = ["11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn some_of(rng: &mut Rng, choices: &[(&str, &[&str])]) -> Value {
    let drawn = choices.iter().map(|(key, values)| (rng.u8(..4) == 0, (*key, pick(rng, values))));
    drawn.filter(|(is_chosen, _)| *is_chosen).map(|(_, entry)| entry).collect()
}

fn metadata(rng: &mut Rng) -> Value {
    let records = [
        r#"{"v":1}"#,
        r#"{"v":1,"ttl":5}"#,
        &format!(r#"{{"v":1,"basis":{{"with":"services/a"}},"uids":["{}"]}}"#, UIDS[0]),
    ];
    let labels: [(_, &[_]); 6] = [
        ("ownerstamp.io/can-expire", &["true"]),
        (MANAGED, &["true", "False"]),
        (OWNER_KIND, &["Service"]),
        (OWNER_NAME, &["a"]),
        ("team", &["a", "b"]),
        ("tier", &["db", "web"]),
    ];
    let annotations: [(_, &[_]); 8] = [
        (DELETE_AFTER, &["1h", "never"]),
        (DELETE_WHEN, &["unused"]),
        (DELETE_WITH, &["svc/a", "svc/b"]),
        (STAMPED, &records),
        (CREATOR, &["admin", "other"]),
        ("helm.sh/resource-policy", &["Keep", "delete"]),
        ("argocd.argoproj.io/sync-options", &["Prune = false", "Validate=false"]),
        ("note", &["x", "y"]),
    ];
    let mut reference = |uid| {
        let (version, kind) = pick(rng, &[("v1", "Service"), ("ownerstamp.io/v1alpha1", "Anchor")]);
        let flags = [
            json!({}),
            json!({}),
            json!({"blockOwnerDeletion": true}),
            json!({"controller": uid == UIDS[0]}),
        ];
        let reference =
            json!({"apiVersion": version, "kind": kind, "name": "a", "uid": uid}).with(pick(rng, &flags));
        rng.bool().then_some(reference)
    };
    let references: Vec<_> = UIDS.into_iter().filter_map(&mut reference).collect();
    let finalizers = pick(rng, &[&[][..], &[], &["orphan"], &["foregroundDeletion"]]);
    json!({"metadata": {"labels": some_of(rng, &labels), "annotations": some_of(rng, &annotations), "ownerReferences": references, "finalizers": finalizers}})
}

/// An admission policy has the same variables as a match condition, and can warn of each that holds.
fn warn_of_each(admin: &Session, hooks: &[Hook]) {
    for hook in hooks {
        let rules = serde_json::to_value(&hook.rules).unwrap();
        let validation = json!({"expression": format!("!({})", hook.condition), "message": format!("{} holds", hook.name)});
        let spec = json!({"matchConstraints": {"resourceRules": rules}, "validations": [validation]});
        admin.create(&object(ADMISSION, "ValidatingAdmissionPolicy", hook.name).with(json!({"spec": spec})));
        let spec = json!({"policyName": hook.name, "validationActions": ["Warn"]});
        admin.create(
            &object(ADMISSION, "ValidatingAdmissionPolicyBinding", hook.name).with(json!({"spec": spec})),
        );
    }
}

#[test]
fn every_condition_holds_in_rust_exactly_when_it_does_in_the_api_server() {
    let catalog = Catalog::offline([Kind::guess("example.com", "v1", "Widget", true)]);
    let mut hooks =
        wanted(&Policy::parse("test", POLICY.as_bytes()).unwrap(), &catalog, &Settings::default());
    hooks.retain(|hook| hook.condition != Condition::TRUE);
    // Only the conditions are compared.
    hooks.iter_mut().for_each(|hook| hook.object_selector = Default::default());
    let sandbox = Sandbox::private().bare();
    let admin = sandbox.namespace("conditions");
    let collector = "system:serviceaccount:kube-system:generic-garbage-collector";
    admin.grant(collector, &["create", "update", "delete"], "*");
    eventually("the collector's account", || {
        admin.within("kube-system").exists(&service_account("generic-garbage-collector"))
    });
    let as_collector =
        admin.within("kube-system").as_account("generic-garbage-collector").within(&admin.namespace);
    sandbox.kill("manager");
    warn_of_each(&admin, &hooks);
    let last = admin.create(&config_map("last").owned_by(
        &object("ownerstamp.io/v1alpha1", "Anchor", "a").with(json!({"metadata": {"uid": UIDS[0]}})),
    ));
    let delete = |user: &Session, object: &Value, options: &Value| {
        let options = options.clone().with(json!({"dryRun": ["All"]}));
        user.request("DELETE", &user.path(object), "application/json", &options.to_string())
    };
    eventually("the last policy to be in force", || {
        delete(&as_collector, &last, &json!({"preconditions": {"uid": last.uid()}}))
            .warnings
            .concat()
            .contains("last-check")
    });

    let (mut rng, mut outcomes) = (Rng::with_seed(1), std::collections::BTreeSet::new());
    let mut compare = |reply: &Reply, request: Value, object: &Value, old_object: &Value| {
        assert!(reply.is_success(), "{reply:?}");
        assert!(reply.warnings.iter().all(|it| !it.contains("resulted in error")), "{:#?}", reply.warnings);
        let attributes = Attributes { object, old_object, request: &request };
        for hook in hooks.iter().filter(|hook| hook.selects(attributes, None)) {
            let holds = reply.warnings.iter().any(|it| it.ends_with(&format!("{} holds", hook.name)));
            assert_eq!(
                hook.condition.holds(attributes),
                holds,
                "{}: {request}\n{object}\n{old_object}",
                hook.name
            );
            outcomes.insert((hook.name, holds));
        }
    };
    for number in 0..300 {
        let manifest = pick(&mut rng, &[config_map, widget, deployment, job])(&format!("x{number}"));
        let draw = |rng: &mut Rng| match manifest.kind() {
            "Deployment" => manifest.clone().with(metadata(rng)).with_history_limit(pick(rng, &[2, 10])),
            _ => manifest.clone().with(metadata(rng)),
        };
        let (user, name) =
            pick(&mut rng, &[(&admin, "admin"), (&admin, "admin"), (&as_collector, collector)]);
        let group = manifest["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
        let resource = json!({"group": group, "resource": plural(manifest.kind())});
        let request = |operation, options: &Value| json!({"operation": operation, "resource": resource, "namespace": admin.namespace, "userInfo": {"username": name}, "options": options});

        let reply = user.try_create(&draw(&mut rng));
        let stored = reply.accepted();
        compare(&reply, request("CREATE", &json!({})), &stored, &Value::Null);

        let mut changed = stored.clone();
        let drawn = draw(&mut rng);
        let pointer = pick(
            &mut rng,
            &[
                "/metadata/labels",
                "/metadata/annotations",
                "/metadata/ownerReferences",
                "/spec/revisionHistoryLimit",
            ],
        );
        if let (Some(value), Some((parent, key))) = (drawn.pointer(pointer), pointer.rsplit_once('/')) {
            changed.pointer_mut(parent).unwrap()[key] = value.clone();
        }
        let reply = user.dry_run().try_replace(&changed);
        compare(&reply, request("UPDATE", &json!({})), &reply.accepted(), &stored);

        let policies = [
            json!({}),
            json!({"propagationPolicy": "Orphan"}),
            json!({"propagationPolicy": "Background"}),
            json!({"orphanDependents": rng.bool()}),
        ];
        let options = pick(&mut rng, &policies)
            .with(json!({"preconditions": rng.bool().then(|| json!({"uid": stored.uid()}))}));
        compare(&delete(user, &stored, &options), request("DELETE", &options), &Value::Null, &stored);
    }
    assert_eq!(outcomes.len(), 2 * hooks.len(), "a condition never held, or always: {outcomes:?}");
}
