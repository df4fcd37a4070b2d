//! An autoscaler goes with its target: that kind, in that group, of that name.

use crate::support::*;

fn target(kind: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": kind, "name": "web"})
}

fn hpa(kind: &str) -> Value {
    let spec = json!({"spec": {"maxReplicas": 2, "scaleTargetRef": target(kind)}});
    object("autoscaling/v2", "HorizontalPodAutoscaler", &kind.to_lowercase()).with(spec)
}

#[test]
fn autoscalers_go_with_their_target_and_a_namesakes_stay() {
    let policy = "presets: [jobs, autoscalers]
deleteDelay: 1s
rules: [{name: gadgets, match: {kinds: [Gadget]}, deleteWith: {refFrom: $.spec.targets}}]";
    let sandbox = Sandbox::private().policy(policy).bare();
    let kinds = [("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"), ("keda.sh/v1alpha1", "ScaledObject")];
    let admin = sandbox.admin();
    kinds.iter().for_each(|(version, kind)| admin.await_established(&admin.create(&crd(version, kind))));
    sandbox.install(&[]);
    sandbox.await_collector();
    let ns = sandbox.namespace("autoscalers");
    let [web, _] = [deployment("web"), stateful_set("web")].map(|it| ns.create(&it));

    let [vpa, scaled] = kinds
        .map(|(version, kind)| move |name, spec| object(version, kind, name).with(json!({"spec": spec})));
    let by_rule = |name, targets| gadget(name).with(json!({"spec": {"targets": targets}}));
    let going = [
        hpa("Deployment"),
        vpa("deployment", json!({"targetRef": target("Deployment")})),
        scaled("by-default", json!({"scaleTargetRef": {"name": "web"}})),
        by_rule("one", target("Deployment")),
    ];
    let staying = [
        hpa("StatefulSet"),
        vpa("stateful-set", json!({"targetRef": target("StatefulSet")})),
        scaled("stateful-set", json!({"scaleTargetRef": {"kind": "StatefulSet", "name": "web"}})),
        by_rule("both", json!([target("Deployment"), target("StatefulSet")])),
    ];
    let [going, staying] = [going, staying].map(|all| all.map(|it| ns.try_create(&it).quiet()));
    going.iter().chain(&staying).for_each(|stored| _ = ns.await_anchor(stored, "Bound"));
    let retargeted = ns.create(&hpa("Deployment").named("retargeted"));
    ns.patch(&retargeted, &json!({"spec": {"scaleTargetRef": target("StatefulSet")}}));

    ns.delete(&web);
    going.iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&staying.iter().chain([&retargeted]).collect::<Vec<_>>());
}
