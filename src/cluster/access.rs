//! Whether a requester may see an owner, or delete a Namespace.

use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, api::PostParams};

use super::{Cluster, cause};
use crate::values::OwnerId;

impl Cluster {
    pub async fn may(&self, user: &UserInfo, verb: &str, owner: &OwnerId) -> Result<bool, String> {
        let spec = SubjectAccessReviewSpec {
            user: user.username.clone(),
            uid: user.uid.clone(),
            groups: user.groups.clone(),
            extra: user.extra.clone(),
            resource_attributes: Some(ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(owner.group.clone()),
                resource: Some(owner.resource.clone()),
                // The API server authorises a request about a Namespace within that namespace.
                namespace: owner.home().map(Into::into),
                name: Some(owner.name.clone()),
                ..ResourceAttributes::default()
            }),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        match Api::all(self.client.clone()).create(&PostParams::default(), &review).await {
            Ok(answer) => Ok(answer.status.is_some_and(|status| status.allowed)),
            Err(error) => {
                Err(format!("the requester's access to {owner} cannot be reviewed: {}", cause(&error)))
            }
        }
    }
}
