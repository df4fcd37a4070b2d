//! What each rule of a policy on trial would do.

use std::collections::{HashMap, HashSet};

use super::Report;
use crate::cli::{
    scan::{Scene, trial::Effect},
    spelling,
    terminal::counted,
};

pub(super) struct RuleEffects<'a> {
    /// `None` for the effects of no rule.
    pub name: Option<&'a str>,
    pub warnings: Vec<String>,
    pub effects: Vec<&'a Effect>,
}

impl RuleEffects<'_> {
    pub fn heading(&self) -> String {
        let name = self.name.map_or("Outside the rules".into(), |name| format!("Rule {name}"));
        let objects = HashSet::<_>::from_iter(self.effects.iter().map(|effect| effect.object));
        format!("{name}: {}", counted(objects.len(), "object"))
    }
}

impl Report<'_> {
    /// With `--policy`, each rule's effects in the policy's order, and then those of no rule.
    pub(super) fn rules(&self) -> Vec<RuleEffects<'_>> {
        let mut by_rule = HashMap::<_, Vec<_>>::new();
        self.effects
            .iter()
            .for_each(|effect| by_rule.entry(effect.rule.as_deref()).or_default().push(effect));
        let names = self.scene.installation.policy.rules.iter().map(|rule| Some(rule.name())).chain([None]);
        let rule = |name| RuleEffects {
            name,
            warnings: self.unserved(name),
            effects: by_rule.remove(&name).unwrap_or_default(),
        };
        names.filter(|_| self.scene.criteria.is_trial).map(rule).collect()
    }

    pub(super) fn effect_row(&self, effect: &Effect) -> [String; 4] {
        let (object, action) = (effect.object, format!("{:?}", effect.action).to_lowercase());
        [self.namespace(object).into(), self.graph[object].short(), action, effect.what.to_string()]
    }

    /// A warning for each kind that this rule matches and the cluster does not serve.
    fn unserved(&self, rule: Option<&str>) -> Vec<String> {
        let Scene { survey, installation, .. } = self.scene;
        let rule = installation.policy.rules.iter().filter(|it| Some(it.name()) == rule);
        let unknown = rule.flat_map(|rule| spelling::unknown_kinds(rule, &survey.catalog));
        let warning = |name| {
            let nearest = spelling::nearest(name, &survey.catalog)
                .map(|(kind, _)| format!("; the nearest is {} ({})", kind.kind, kind.resource_name()));
            format!("the cluster serves no kind {name}{}", nearest.unwrap_or_default())
        };
        unknown.filter(|name| !survey.stale.iter().any(|it| name.group() == Some(it))).map(warning).collect()
    }
}
