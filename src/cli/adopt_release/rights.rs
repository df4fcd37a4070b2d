//! What the user may do in a namespace. Its admin and its tenants may not touch every kind in it.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams};

use super::Job;
use crate::kinds::Kind;

impl Job<'_> {
    /// Whether this is known to be forbidden in the run's one namespace. In doubt the request itself shows it.
    pub(super) async fn may_not(&self, verb: &str, kind: &Kind) -> bool {
        let Some(namespace) = &self.namespace else { return false };
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(kind.group.clone()),
            resource: Some(kind.plural.clone()),
            namespace: Some(namespace.clone()),
            ..ResourceAttributes::default()
        };
        let spec =
            SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let remote = &self.survey.remote;
        let (reviews, params) = (Api::all(remote.client.clone()), PostParams::default());
        let answer = tokio::time::timeout(remote.deadline, reviews.create(&params, &review)).await;
        matches!(answer, Ok(Ok(SelfSubjectAccessReview { status: Some(status), .. })) if !status.allowed)
    }
}
