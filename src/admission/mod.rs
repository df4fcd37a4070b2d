//! Answers an AdmissionReview: parse it, decide, fetch what the decision lacks, and respond.

mod effects;
mod fetch;
mod limits;
mod patch;
mod response;
mod review;

pub use crate::register::Endpoint;
pub use patch::apply;
pub use review::BadReview;

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};

use crate::{
    anchor::Trigger,
    controller::Controller,
    decide::{self, Decide, Decision, Facts, Level, Reason, Tie},
    kinds::Catalog,
    metrics::Metrics,
    policy::Policy,
    settings::Settings,
};
use review::Review;

pub struct Reviewer {
    policy: watch::Receiver<Arc<Policy>>,
    settings: Arc<Settings>,
    /// `None` when there is no cluster.
    anchors: Option<Arc<Controller>>,
    offline_catalog: Arc<Catalog>,
    metrics: Arc<Metrics>,
}

impl Reviewer {
    pub fn new(
        policy: watch::Receiver<Arc<Policy>>,
        settings: Arc<Settings>,
        anchors: Option<Arc<Controller>>,
        metrics: Arc<Metrics>,
    ) -> Self {
        metrics.expect_last_checks(Trigger::ALL.map(Trigger::code), Reason::KEPT.map(Reason::code));
        Self { policy, settings, anchors, offline_catalog: Arc::new(Catalog::offline([])), metrics }
    }

    /// The response's JSON. It is ready well inside `timeout`, however slow the look-ups are.
    pub async fn review(
        &self,
        endpoint: Endpoint,
        body: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>, BadReview> {
        let started = Instant::now();
        let review = Review::parse(body)?;
        if review.is_probe() {
            return Ok(response::to_probe(&review));
        }
        let policy = Arc::clone(&self.policy.borrow());
        let (catalog, settings) = match &self.anchors {
            Some(anchors) => (anchors.cluster().current_catalog(), anchors.cluster().scope.settings()),
            None => (Arc::clone(&self.offline_catalog), Arc::clone(&self.settings)),
        };
        let kind = review.kind(&catalog);
        let hook = endpoint.name();
        let decide: Decide = match endpoint {
            Endpoint::Mutate => decide::mutate,
            Endpoint::Validate => decide::validate,
            Endpoint::LastCheck => decide::last_check,
        };

        let mut decision = Decision::from(Reason::OutOfScope.skip("subresources are left alone"));
        if let Some(request) = review.request(&kind)? {
            let fetcher = fetch::Fetcher {
                anchors: self.anchors.as_deref(),
                review: &review,
                request: &request,
                endpoint,
                deadline: started + timeout.mul_f32(0.75),
            };
            let mut facts = Facts::new(catalog);
            facts.namespace = fetcher.cached_namespace().map(Ok);
            decision = loop {
                match decide(&request, &policy, &settings, &facts) {
                    Ok(decision) => break decision,
                    // Boxed, so that the usual review does not carry the look-ups' large futures.
                    Err(need) => Box::pin(fetcher.supply(need, &mut facts)).await,
                }
            };
            if endpoint == Endpoint::LastCheck || !decision.effects.is_empty() {
                Box::pin(fetcher.record(&mut decision, &self.metrics)).await;
            }
        }

        let response = response::write(&review, &decision);
        log(hook, &review, &decision);
        self.metrics.review(hook, decision.outcome(), decision.reason().code(), started.elapsed());
        Ok(response)
    }
}

/// Routine stamps are logged at `debug`; whatever warns, denies or bears on a deletion at `info`.
fn log(hook: &str, review: &Review, decision: &Decision) {
    macro_rules! log_at {
        ($level:expr) => {
            tracing::event!(
                $level,
                hook,
                uid = clip(&review.uid),
                operation = clip(review.operation()),
                kind = clip(review.kind_name()),
                namespace = review.namespace().map(clip),
                name = clip(review.name()),
                dry_run = review.is_dry_run(),
                goes_with = decision.tie.as_ref().map(goes_with),
                collected = decision.collected().map(clip),
                outcome = decision.outcome(),
                reasons = response::reason_codes(decision),
                "review"
            )
        };
    }
    let is_notable = |note: &decide::Note| {
        note.level >= Level::Warn
            || matches!(
                note.reason,
                Reason::OrphanRecorded | Reason::JobTtl | Reason::PruneConfirmed | Reason::Collected
            )
    };
    if decision.edits.references.is_some() || decision.notes.iter().any(is_notable) {
        log_at!(tracing::Level::INFO);
    } else {
        log_at!(tracing::Level::DEBUG);
    }
}

fn goes_with(tie: &Tie) -> String {
    match tie {
        Tie::Direct(owner) => clip(&owner.to_string()).into(),
        Tie::Anchored(spec) => spec.name(),
    }
}

/// A made-up review can hold a name of any length.
fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(253)]
}
