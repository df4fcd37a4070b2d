//! Finished Jobs go by a TTL of ours, unless the next apply would run them again.

use crate::support::*;

const POLICY: &str =
    "{presets: [jobs, autoscalers], rules: [{match: {names: ['quick-*']}, finishedJobTtl: 1s}]}";
const KEEP: &str = "helm.sh/resource-policy";

fn ttl(job: &Value) -> Option<i64> {
    job["spec"]["ttlSecondsAfterFinished"].as_i64()
}

/// Lets the pods of these Jobs succeed, and returns them.
#[track_caller]
fn finish(ns: &Session, jobs: &[&Value]) -> Vec<Value> {
    let finish_one = |job: &&Value| {
        let is_its = |pod: &Value| pod.label("batch.kubernetes.io/controller-uid") == Some(job.uid());
        let pod = eventually_some("its pod", || ns.list("v1", "Pod").into_iter().find(is_its));
        let (path, status) = (format!("{}/status", ns.path(&pod)), json!({"status": {"phase": "Succeeded"}}));
        ns.request("PATCH", &path, "application/merge-patch+json", &status.to_string()).accepted();
        eventually("the Job to finish", || ns.get(job).is_none_or(|live| live.has_condition("Complete")));
        pod
    };
    jobs.iter().map(finish_one).collect()
}

#[test]
fn a_one_off_job_and_a_helm_hook_go_with_their_pods_and_an_applied_job_and_a_cron_jobs_stay() {
    let sandbox = Sandbox::exclusive(POLICY);
    let ns = sandbox.namespace("jobs");
    ns.kubectl(&["create", "job", "quick-one-off", "--image=app"]).success();
    ns.kubectl_with(&["apply"], &job("quick-applied")).success();
    let hook = |name| job(name).with_annotation("helm.sh/hook", "post-install");
    ns.kubectl_with(&["apply", "--server-side"], &hook("quick-rendered")).success();
    std::thread::scope(|scope| {
        let helm =
            scope.spawn(|| ns.helm_upgrade(&[hook("quick-hook"), job("quick-released")], &[]).success());
        let hook = eventually_some("the hook", || ns.get(&job("quick-hook")));
        let pods = finish(&ns, &[&hook]);
        helm.join().unwrap();
        [&hook, &pods[0]].into_iter().for_each(|stored| ns.assert_goes(stored));
    });
    let schedule = json!({"spec": {"schedule": "@yearly", "jobTemplate": {"spec": job("")["spec"]}}});
    ns.create(&object("batch/v1", "CronJob", "quick-cron").with(schedule));
    ns.kubectl(&["create", "job", "quick-crons", "--from=cronjob/quick-cron"]).success();
    ns.create(&job("quick-kept").with_annotation(KEEP, "keep"));
    ns.create(&job("quick-none").delete_with("none"));
    ns.create(&job("quick-own").with(json!({"spec": {"ttlSecondsAfterFinished": 3600}})));
    ns.annotate(&ns.create(&job("quick-kept-later")), KEEP, "keep");
    ns.annotate(&ns.create(&job("quick-extended")), DELETE_AFTER, "7d");
    assert_eq!(ttl(&ns.create(&job("slow"))), Some(86_400));

    let names = ["applied", "rendered", "released", "crons", "kept", "none", "own", "kept-later", "extended"];
    let kept = names.map(|name| ns.read(&job(&format!("quick-{name}"))));
    assert_eq!(kept.each_ref().map(ttl), [None, None, None, None, None, None, Some(3600), None, None]);
    let kept_pods = finish(&ns, &kept.each_ref());
    let one_off = ns.read(&job("quick-one-off"));
    let pods = finish(&ns, &[&one_off]);
    [&one_off, &pods[0]].into_iter().for_each(|stored| ns.assert_goes(stored));
    assert!(ns.await_event(&one_off, "Collected").contains("finished over 1s ago"));
    ns.assert_stay(&kept.iter().chain(&kept_pods).collect::<Vec<_>>());
}

#[test]
fn an_outage_and_a_keep_marker_that_came_in_it_keep_a_finished_job() {
    let sandbox = Sandbox::exclusive(POLICY);
    let ns = sandbox.namespace("jobs-outage");
    let [marked, twin] = ["quick-marked", "quick-twin"].map(|name| ns.create(&job(name)));
    sandbox.stop_server();
    assert_eq!(ttl(&ns.annotate(&marked, KEEP, "keep")), Some(1));
    let own_ttl = ns.create(&job("own").with(json!({"spec": {"ttlSecondsAfterFinished": 1}})));
    finish(&ns, &[&marked, &twin, &own_ttl]);
    ns.assert_goes(&own_ttl);
    ns.assert_alive(&[&marked, &twin]);

    sandbox.start_server();
    ns.assert_goes(&twin);
    assert!(ns.await_event(&marked, "Kept").contains(KEEP));
    assert_eq!(ttl(&ns.label(&marked, "team", "a")), None);
    ns.assert_stay(&[&marked]);
}

#[test]
fn a_ttl_among_the_history_fields_never_takes_the_default_limit() {
    let sandbox = Sandbox::exclusive(
        "{historyFields: {Job: {path: /spec/ttlSecondsAfterFinished}}, rules: [{historyLimit: 0}]}",
    );
    let ns = sandbox.namespace("ttl-field").dry_run();
    assert_eq!(ttl(&ns.create(&job("plain"))), None);
    assert_eq!(ttl(&ns.create(&job("annotated").with_annotation(HISTORY_LIMIT, "600"))), Some(600));
    eventually("the warning", || sandbox.log().contains("finishedJobTtl"));
}
