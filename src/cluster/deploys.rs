//! When something was last deployed in a namespace, from its workloads' metadata.

use futures::future::try_join_all;
use jiff::Timestamp;
use kube::{
    api::ListParams,
    core::{Request, Resource},
};
use serde::Deserialize;

use super::{Cluster, Metadata, cause, in_pages_of};
use crate::{kinds::Kind, object::Object};

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<Object<'a>>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(rename = "continue")]
    token: Option<String>,
}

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
        let collection = Request::new(Metadata::url_path(&kind.api_resource(), Some(namespace)));
        let (mut latest, mut continue_token) = (None, None);
        loop {
            let list = collection.list_metadata(&ListParams { continue_token, ..in_pages_of(200) });
            let json = self.client.request_text(list.map_err(kube::Error::BuildRequest)?).await?;
            let page: Page = serde_json::from_str(&json).map_err(kube::Error::SerdeError)?;
            let deployed = page.items.iter().flatten().filter(|object| object.counts_as_deployed(kind));
            latest = latest.max(deployed.filter_map(Object::last_deployed).max());
            continue_token = page.metadata.token.filter(|token| !token.is_empty());
            if continue_token.is_none() {
                return Ok(latest);
            }
        }
    }
}
