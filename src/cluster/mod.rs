//! What the server reads from its cluster: kinds, namespaces' labels, owners, what is in use, and access rights.

mod access;
mod catalog;
mod deploys;
mod discovery;
mod errors;
pub mod follow;
mod metadata;
mod namespaces;
mod pages;
mod scope;
mod usage;
mod watch;
mod whole;

pub use discovery::{Discovery, discover};
pub use errors::{cause, is_gone, names_missing};
pub use metadata::Metadata;
pub use namespaces::LiveNamespace;
pub use scope::Scope;
pub use watch::{Change, changes, events, in_pages_of};
pub use whole::Whole;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, api::ListParams, core::ApiResource};
use tokio::sync::watch as channel;

use crate::{
    kinds::{Catalog, Kind},
    settings::Settings,
    values::{OwnerId, Presence},
};

pub struct Cluster {
    pub client: Client,
    /// A connection keeps the buffer of the largest answer that it has carried, so lists have a few of their own.
    lister: Client,
    /// As the admin gave them. What may be tied or deleted is for `scope` to say.
    pub settings: Arc<Settings>,
    pub scope: Arc<Scope>,
    catalog: channel::Receiver<Arc<Catalog>>,
    namespaces: channel::Receiver<namespaces::Labels>,
    unserved: catalog::Unserved,
    reads: Arc<usage::Reads>,
}

impl Cluster {
    /// Returns once the kinds and the namespaces are known, and keeps both current from then on.
    pub async fn start(client: Client, lister: Client, settings: Arc<Settings>) -> Arc<Self> {
        let unserved = catalog::Unserved::default();
        let (catalog, namespaces) = tokio::join!(
            catalog::follow(client.clone(), unserved.clone()),
            namespaces::follow(client.clone())
        );
        let scope = Scope::start(settings.clone(), namespaces.clone());
        Arc::new(Self {
            client,
            lister,
            settings,
            scope,
            catalog,
            namespaces,
            unserved,
            reads: Arc::default(),
        })
    }

    pub fn catalog(&self) -> channel::Receiver<Arc<Catalog>> {
        self.catalog.clone()
    }

    pub fn current_catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.catalog.borrow())
    }

    pub fn kind_of(&self, owner: &OwnerId) -> Option<Arc<Kind>> {
        self.catalog
            .borrow()
            .get(&owner.group, &owner.kind)
            .filter(|kind| kind.plural == owner.resource)
            .cloned()
    }

    /// Asks the API server whether an owner is there.
    pub async fn presence(&self, owner: &OwnerId) -> Presence {
        let Some(kind) = self.kind_of(owner).filter(|kind| kind.namespaced == owner.namespace.is_some())
        else {
            return Presence::Unknown(format!("the cluster does not serve the kind of {owner}"));
        };
        match self.metadata(&kind, owner.namespace.as_deref()).get(&owner.name).await {
            Ok(found) => Presence::Exists(found.living()),
            Err(error) if is_gone(&error, &owner.resource, &owner.name) => Presence::Gone,
            Err(error) => Presence::Unknown(format!("{owner} cannot be read: {}", cause(&error))),
        }
    }

    /// When the CRD of this kind was created. The server may list CRDs, but not get one.
    pub async fn defined_at(&self, kind: &Kind) -> kube::Result<Option<Timestamp>> {
        let crds = Api::<Metadata>::all_with(
            self.client.clone(),
            &ApiResource::erase::<CustomResourceDefinition>(&()),
        );
        let named = ListParams::default().fields(&format!("metadata.name={}", kind.resource_name()));
        Ok(crds
            .list(&named)
            .await?
            .items
            .pop()
            .and_then(|crd| crd.meta.creation_timestamp)
            .map(|time| time.0))
    }

    pub fn metadata(&self, kind: &Kind, namespace: Option<&str>) -> Api<Metadata> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.api_resource()),
            None => Api::all_with(self.client.clone(), &kind.api_resource()),
        }
    }
}
