//! One webhook entry, and whether the API server would call it.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, RuleWithOperations};
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::condition::{Attributes, Condition};

/// The server's part of one webhook entry of the chart. An entry without rules gets no request.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub name: &'static str,
    /// Nothing is deleted while the entry's `failurePolicy` is another than `Fail`.
    pub must_fail_closed: bool,
    pub rules: Vec<RuleWithOperations>,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub condition: Condition,
}

impl Hook {
    /// It gets every request that the rules match.
    pub(super) fn new(name: &'static str, rules: Vec<RuleWithOperations>) -> Self {
        let (namespace_selector, object_selector) = Default::default();
        Self {
            name,
            must_fail_closed: false,
            rules,
            namespace_selector,
            object_selector,
            condition: Condition::TRUE,
        }
    }

    pub(super) fn match_conditions(&self) -> Vec<MatchCondition> {
        let condition = Some(&self.condition).filter(|condition| **condition != Condition::TRUE);
        Vec::from_iter(
            condition
                .map(|it| MatchCondition { name: "concerns-ownerstamp".into(), expression: it.to_string() }),
        )
    }

    /// Whether rules and selectors lead to this entry's condition. `namespace_labels` is `None` for a
    /// cluster-scoped object.
    pub fn selects(
        &self,
        attributes: Attributes,
        namespace_labels: Option<&BTreeMap<String, String>>,
    ) -> bool {
        let (request, resource) = (attributes.request, &attributes.request["resource"]);
        let lists =
            |list: &Option<Vec<String>>, item: &Value| list.iter().flatten().any(|listed| item == listed);
        let is_for_it = |rule: &RuleWithOperations| {
            lists(&rule.operations, &request["operation"])
                && lists(&rule.api_groups, &resource["group"])
                && lists(&rule.resources, &resource["resource"])
        };
        let is_selected = |object: &Value| {
            let labels = serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
            !object.is_null() && self.object_selector.matches(&labels)
        };
        self.rules.iter().any(is_for_it)
            && namespace_labels.is_none_or(|labels| self.namespace_selector.matches(labels))
            && (is_selected(attributes.object) || is_selected(attributes.old_object))
    }
}
