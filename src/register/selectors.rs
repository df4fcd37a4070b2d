//! An entry's selectors, which the server shares with the platform. What a platform leaves out stays out,
//! since it would only add that again.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::Selector;
use serde::{Deserialize, Serialize};

use crate::settings::Exclusion;

/// The selector for namespaces, and the one for objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Selectors(pub LabelSelector, pub LabelSelector);

impl Selectors {
    pub fn new(namespaces: &Selector, objects: &Selector) -> Self {
        Self(stored(namespaces.clone().into()), stored(objects.clone().into()))
    }

    /// These stored selectors, with the server's part changed from `old` to `new`.
    pub fn replace(&self, old: &Self, new: &Self) -> Self {
        Self(replace(&self.0, &old.0, &new.0), replace(&self.1, &old.1, &new.1))
    }
}

/// What others have made a stored selector leave out, beside the server's `own` part.
pub(super) fn additions(stored: &LabelSelector, own: &LabelSelector) -> Vec<Exclusion> {
    requirements(stored).iter().filter(|it| !requirements(own).contains(it)).filter_map(exclusion).collect()
}

/// The order stays as it is, or a platform that sorts would never come to rest.
fn replace(present: &LabelSelector, old: &LabelSelector, new: &LabelSelector) -> LabelSelector {
    let stays = |it: &&LabelSelectorRequirement| {
        requirements(new).contains(it) || (exclusion(it).is_some() && !requirements(old).contains(it))
    };
    let kept: Vec<_> = requirements(present).iter().filter(stays).collect();
    let missing = requirements(new).iter().filter(|wanted| !kept.iter().any(|it| implies(it, wanted)));
    let all = kept.iter().copied().chain(missing).cloned().collect();
    stored(LabelSelector { match_expressions: Some(all), match_labels: new.match_labels.clone() })
}

/// A platform may add its namespaces to our list instead of adding a list.
fn implies(present: &LabelSelectorRequirement, wanted: &LabelSelectorRequirement) -> bool {
    let lists = |value| present.values.iter().flatten().any(|listed| listed == value);
    let is_longer_list = [&present.operator, &wanted.operator] == ["NotIn"; 2]
        && present.key == wanted.key
        && wanted.values.iter().flatten().all(lists);
    present == wanted || is_longer_list
}

/// Any other edit, such as a label that namespaces must have, is no platform's and is undone.
fn exclusion(requirement: &LabelSelectorRequirement) -> Option<Exclusion> {
    let values = match requirement.operator.as_str() {
        "NotIn" => Some(requirement.values.clone().unwrap_or_default()),
        "DoesNotExist" => None,
        _ => return None,
    };
    Some(Exclusion { key: requirement.key.clone(), values })
}

fn requirements(selector: &LabelSelector) -> &[LabelSelectorRequirement] {
    selector.match_expressions.as_deref().unwrap_or_default()
}

/// As the API server stores it, with nothing in place of an empty list.
fn stored(selector: LabelSelector) -> LabelSelector {
    LabelSelector {
        match_expressions: selector.match_expressions.filter(|list| !list.is_empty()),
        match_labels: selector.match_labels.filter(|map| !map.is_empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From requirements like `key NotIn a b`.
    fn selector(requirements: &[&str]) -> LabelSelector {
        let parse = |text: &&str| {
            let mut words = text.split(' ').map(String::from);
            let (key, operator) = (words.next().unwrap(), words.next().unwrap());
            LabelSelectorRequirement { key, operator, values: Some(words.collect()) }
        };
        LabelSelector {
            match_expressions: Some(requirements.iter().map(parse).collect()),
            match_labels: None,
        }
    }

    #[test]
    fn what_a_platform_leaves_out_is_kept_in_its_place_and_the_rest_is_the_servers() {
        let (old, new) = (selector(&["name NotIn a"]), selector(&["name NotIn a b"]));
        for (present, next) in [
            (&["aks NotIn x", "name NotIn a"][..], &["aks NotIn x", "name NotIn a b"][..]),
            (&["name NotIn a b", "plane DoesNotExist"], &["name NotIn a b", "plane DoesNotExist"]),
            (&["name NotIn gke b a"], &["name NotIn gke b a"]),
            (&["name NotIn gke a"], &["name NotIn gke a", "name NotIn a b"]),
            (&["name NotIn a", "team In x", "team Exists"], &["name NotIn a b"]),
        ] {
            assert_eq!(replace(&selector(present), &old, &new), selector(next), "{present:?}");
            assert_eq!(replace(&selector(next), &new, &new), selector(next), "{next:?}");
        }
    }
}
