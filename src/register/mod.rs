//! What the server writes into its two webhook configurations.

mod cel;
mod conditions;
mod configuration;
pub mod hooks;
mod plan;
pub mod sync;
mod target;

use k8s_openapi::{
    api::admissionregistration::v1::{MatchCondition, RuleWithOperations},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

/// The server's part of one webhook entry of the chart, with the API's defaults filled in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hook {
    pub name: &'static str,
    pub rules: Vec<RuleWithOperations>,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    pub match_conditions: Vec<MatchCondition>,
}
