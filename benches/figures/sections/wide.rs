//! CPU per review as objects and policies grow.

use crate::{
    contenders::Contender,
    interleaved,
    load::Target,
    report::{Growth, table},
    reviews::{self, CAPTURED},
    scaled,
    support::*,
};

const OBJECT_BYTES: [usize; 4] = [2_000, 30_000, 300_000, 3_000_000];
/// The same for every size, and few enough for the largest to fit the server's budget for bodies.
const CONNECTIONS: usize = 4;
const RULES: [usize; 4] = [1, 10, 100, 500];

pub fn run() {
    objects();
    rules();
}

fn objects() {
    let server = Contender::ownerstamp(&json!({"checks": {"historyAbove": {"max": 10, "action": "deny"}}}));
    let ours = &server.target;
    table("CPU per review, by the object's size");
    let series = |name: &str, path: &str, review: &dyn Fn(usize) -> Value| {
        let mut growth = Growth::default();
        let reviews = OBJECT_BYTES.map(|size| review(size).to_string());
        let costs = interleaved(scaled(3), &reviews, |review| ours.cpu_on(CONNECTIONS, path, review));
        for (size, cpu) in OBJECT_BYTES.into_iter().zip(costs) {
            growth.row(&format!("{name}, {} KB", size / 1000), size, cpu);
        }
    };
    for (kind, object) in ["Deployment", "custom resource"].into_iter().zip([large_deployment, large_widget])
    {
        series(&format!("CREATE of a {kind}"), "/mutate", &|size| {
            stamping(ours, reviews::create(&object(size)))
        });
        series(&format!("UPDATE of a {kind}"), "/mutate", &|size| {
            let stored = ours.patched("/mutate", &reviews::create(&object(size)));
            stamping(ours, reviews::update(&object(size), &stored))
        });
    }
    series("validating an UPDATE", "/validate", &|size| {
        let stored = large_deployment(size);
        let review = reviews::update(&stored.clone().with_history_limit(50), &stored);
        assert_eq!(ours.response("/validate", &review)["allowed"], false);
        review
    });
}

fn rules() {
    table("CPU per review, by the number of rules");
    let mut growth = Growth::default();
    for count in RULES {
        // Every rule is tried up to its last criterion, and only the last rule matches.
        let server = with_rules(count, |n| {
            let team = if n == count { "payments".into() } else { format!("team-{n}") };
            let matcher = json!({"kinds": ["Deployment"], "namespaces": ["def*"], "selector": {"matchLabels": {"team": team}}});
            json!({"match": matcher, "historyLimit": n, "labels": {"cost-center": format!("c{n}")}})
        });
        let limit = server.target.patched("/mutate", &reviews::captured()).history_limit();
        assert_eq!(limit, Some(count as i64));
        let cpu = server.target.cpu_per_review("/mutate", CAPTURED);
        growth.row(&format!("stamping by the last rule of {count}"), count, cpu);
    }
    let mut growth = Growth::default();
    for count in RULES {
        let server = with_rules(count, |n| {
            let team = if n == count { "nobody".into() } else { format!("[a-z]+|team-{n}") };
            json!({"require": {"labels": {"team": team}, "action": "warn"}})
        });
        assert_warns(&server.target, &reviews::captured());
        let cpu = server.target.cpu_per_review("/mutate", CAPTURED);
        growth.row(&format!("checking by every `require` of {count}"), count, cpu);
    }
}

fn with_rules(count: usize, rule: impl Fn(usize) -> Value) -> Contender {
    Contender::ownerstamp(&json!({"rules": Vec::from_iter((1..=count).map(rule))}))
}

/// The review, once it is seen to get stamps.
fn stamping(server: &Target, review: Value) -> Value {
    assert!(server.patched("/mutate", &review).is_stamped());
    review
}

fn assert_warns(server: &Target, review: &Value) {
    let response = server.response("/mutate", review);
    assert_eq!(response["warnings"].as_array().map(Vec::len), Some(1), "{response}");
}

fn large_deployment(size: usize) -> Value {
    let mut object = deployment("large").with_history_limit(10);
    object["spec"]["template"]["spec"]["containers"][0]["env"] = padding(size - object.to_string().len());
    object
}

fn large_widget(size: usize) -> Value {
    let mut object = widget("large");
    object["spec"]["settings"] = padding(size - object.to_string().len());
    object
}

/// Many small entries, which cost a parser more than one long string.
fn padding(size: usize) -> Value {
    let entry = |n| json!({"name": format!("SETTING_{n:06}"), "value": format!("value-{n:06}")});
    (0..size / (entry(0).to_string().len() + 1)).map(entry).collect()
}
