//! The presets: rules that ownerstamp brings along, which come after the admin's.

use super::{DeleteWhen, Generator, Match, Rule, RuleOwner, routes, words::keywords};
use crate::{
    kinds::KindName,
    values::{Delay, Invalid, Lifetime},
};

keywords!(Preset {
    Routes = "routes",
    Jobs = "jobs",
    Autoscalers = "autoscalers",
    GeneratedConfig = "generated-config",
    StatefulSetClaims = "statefulset-claims"
});

const AUTOSCALERS: [(&str, &str); 3] = [
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("autoscaling.k8s.io", "VerticalPodAutoscaler"),
    ("keda.sh", "ScaledObject"),
];

impl Preset {
    pub(super) const ALL: [Self; 5] =
        [Self::Routes, Self::Jobs, Self::Autoscalers, Self::GeneratedConfig, Self::StatefulSetClaims];

    /// No admin's rule can have a colon in its name.
    pub(super) fn rule(self) -> Result<Rule, Invalid> {
        let for_kinds = |kinds: &[(&str, &str)]| Rule {
            matcher: Match {
                kinds: kinds.iter().map(|(group, kind)| KindName::of(group, kind)).collect(),
                ..Match::default()
            },
            ..Rule::default()
        };
        let when_unused = |generator, kinds| {
            let matcher = Match { generator: Some(generator), ..for_kinds(kinds).matcher };
            Rule { matcher, delete_when: Some(DeleteWhen::Unused), ..Rule::default() }
        };
        match self {
            Self::Routes => Rule { delete_with: Some(RuleOwner::Routes), ..for_kinds(&routes::kinds()) }
                .finish(routes::ROUTES),
            Self::Jobs => {
                let day = Lifetime(Some(Delay(24 * 3600)));
                Rule { finished_job_ttl: Some(day), ..for_kinds(&[("batch", "Job")]) }.finish("preset:jobs")
            }
            Self::Autoscalers => {
                Rule { delete_with: Some(RuleOwner::ScaleTarget), ..for_kinds(&AUTOSCALERS) }
                    .finish("preset:autoscalers")
            }
            Self::GeneratedConfig => when_unused(Generator::Kustomize, &[("", "ConfigMap"), ("", "Secret")])
                .finish("preset:generated-config"),
            Self::StatefulSetClaims => when_unused(Generator::StatefulSet, &[("", "PersistentVolumeClaim")])
                .finish("preset:statefulset-claims"),
        }
    }
}
