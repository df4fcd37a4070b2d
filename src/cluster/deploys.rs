//! When something was last deployed in a namespace, from its workloads' metadata.

use futures::future::try_join_all;
use jiff::Timestamp;

use super::{
    Cluster, cause,
    pages::{self, Detail},
};
use crate::kinds::Kind;

impl Cluster {
    /// From live lists, all of which have to succeed.
    pub async fn last_deployed(&self, namespace: &str) -> Result<Option<Timestamp>, String> {
        let (catalog, settings) = (self.current_catalog(), self.scope.settings());
        let kinds = catalog.kinds().filter(|kind| settings.is_deployed(kind));
        let times = try_join_all(kinds.map(|kind| self.last_deployed_of(kind, namespace))).await;
        let times = times
            .map_err(|error| format!("the workloads in {namespace} cannot be read: {}", cause(&error)))?;
        Ok(times.into_iter().flatten().max())
    }

    async fn last_deployed_of(&self, kind: &Kind, namespace: &str) -> kube::Result<Option<Timestamp>> {
        let mut latest = None;
        pages::list(&self.lister, kind, Some(namespace), Detail::Metadata, |object| {
            latest = latest.max(object.last_deployed().filter(|_| object.counts_as_deployed(kind)));
            Ok(())
        })
        .await?;
        Ok(latest)
    }
}
