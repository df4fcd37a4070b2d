//! Prometheus metrics. Every label value is a constant of the program, so their number is bounded.

use std::time::Duration;

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

type Labels<const N: usize> = [(&'static str, &'static str); N];

const LATENCY_BUCKETS: [f64; 13] =
    [0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0];

pub struct Metrics {
    registry: Registry,
    reviews: Family<Labels<3>, Counter>,
    review_duration: Family<Labels<1>, Histogram>,
    refused: Family<Labels<1>, Counter>,
    anchors: Family<Labels<1>, Gauge>,
    anchors_deleted: Counter,
    expiring: Gauge,
    collected: Family<Labels<1>, Counter>,
    kept: Family<Labels<1>, Counter>,
    certificate_expiry: Family<Labels<1>, Gauge>,
    policy_reloads: Family<Labels<1>, Counter>,
    policy_valid: Gauge,
    registered: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("ownerstamp");
        let all = &mut registry;
        let latency: fn() -> Histogram = || Histogram::new(LATENCY_BUCKETS);
        Self {
            reviews: add(all, "reviews", "Admission reviews answered", Family::default()),
            review_duration: add(
                all,
                "review_duration_seconds",
                "Time from a review's last byte to its answer",
                Family::new_with_constructor(latency),
            ),
            refused: add(all, "requests_refused", "Requests and connections turned away", Family::default()),
            anchors: add(all, "anchors", "Anchors and ClusterAnchors in the cluster", Family::default()),
            anchors_deleted: add(all, "anchors_deleted", "Anchors this replica deleted", Counter::default()),
            expiring: add(
                all,
                "expiring",
                "Objects that have had notice of their deadline",
                Gauge::default(),
            ),
            collected: add(all, "collected", "Deletes that the last check allowed", Family::default()),
            kept: add(all, "kept", "Deletes that the last check refused, at each try", Family::default()),
            certificate_expiry: add(
                all,
                "certificate_expiry_timestamp_seconds",
                "When the certificate in use expires",
                Family::default(),
            ),
            policy_reloads: add(all, "policy_reloads", "Changes of the policy file", Family::default()),
            policy_valid: add(all, "policy_valid", "1 if the policy file is in force", Gauge::default()),
            registered: add(all, "registered", "1 if the webhooks' rules are in force", Gauge::default()),
            registry,
        }
    }
}

fn add<M>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M
where
    M: prometheus_client::registry::Metric + Clone,
{
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn review(&self, hook: &'static str, outcome: &'static str, reason: &'static str, elapsed: Duration) {
        self.reviews.get_or_create(&[("hook", hook), ("outcome", outcome), ("reason", reason)]).inc();
        self.review_duration.get_or_create(&[("hook", hook)]).observe(elapsed.as_secs_f64());
    }

    pub fn refused(&self, cause: &'static str) {
        self.refused.get_or_create(&[("cause", cause)]).inc();
    }

    pub fn set_anchors(&self, state: &'static str, count: usize) {
        self.anchors.get_or_create(&[("state", state)]).set(count as i64);
    }

    pub fn set_expiring(&self, count: usize) {
        self.expiring.set(count as i64);
    }

    pub fn anchor_deleted(&self) {
        self.anchors_deleted.inc();
    }

    /// Starts the last check's counters at 0, so that a rate sees the first of each.
    pub fn expect_last_checks(
        &self,
        triggers: impl IntoIterator<Item = &'static str>,
        reasons: impl IntoIterator<Item = &'static str>,
    ) {
        triggers.into_iter().for_each(|trigger| drop(self.collected.get_or_create(&[("trigger", trigger)])));
        reasons.into_iter().for_each(|reason| drop(self.kept.get_or_create(&[("reason", reason)])));
    }

    pub fn collected(&self, trigger: &'static str) {
        self.collected.get_or_create(&[("trigger", trigger)]).inc();
    }

    pub fn kept(&self, reason: &'static str) {
        self.kept.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn set_certificate_expiry(&self, certificate: &'static str, unix_seconds: i64) {
        self.certificate_expiry.get_or_create(&[("certificate", certificate)]).set(unix_seconds);
    }

    /// Starts both reload counters at 0, so that a rate sees the first reload.
    pub fn policy_loaded(&self) {
        for result in ["ok", "error"] {
            self.policy_reloads.get_or_create(&[("result", result)]).inc_by(0);
        }
        self.policy_valid.set(1);
    }

    pub fn policy_reloaded(&self, valid: bool) {
        self.policy_reloads.get_or_create(&[("result", if valid { "ok" } else { "error" })]).inc();
        self.policy_valid.set(valid.into());
    }

    pub fn set_registered(&self, registered: bool) {
        self.registered.set(registered.into());
    }

    /// The OpenMetrics text of all metrics.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
