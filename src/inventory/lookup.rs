//! Second looks. Lists are read at different moments, so what they suggest together is checked again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Failure, Query, Survey,
    remote::{METADATA, object_path},
};
use crate::{kinds::Kind, object::Object, values::OwnerId};

/// Past this many of one kind, a list is cheaper than a request for each.
const MOST_SINGLE_READS: usize = 24;

#[derive(Debug, PartialEq)]
pub enum Observation {
    Here { uid: String, version: String },
    Gone,
}

impl From<&Object<'_>> for Observation {
    fn from(object: &Object) -> Self {
        let (uid, version) = (object.meta.uid.as_deref(), object.meta.resource_version.as_deref());
        Self::Here { uid: uid.unwrap_or("").into(), version: version.unwrap_or("").into() }
    }
}

impl Survey {
    /// How these objects are now. One that cannot be read is left out.
    pub async fn look_up(
        &self,
        ids: impl IntoIterator<Item = OwnerId>,
    ) -> Result<HashMap<OwnerId, Observation>, Failure> {
        let mut by_kind = BTreeMap::<_, (&Kind, BTreeSet<_>)>::new();
        for id in ids {
            if let Some(kind) =
                self.catalog.get(&id.group, &id.kind).filter(|it| !self.stale.contains(&it.group))
            {
                by_kind.entry((&kind.group, &kind.kind)).or_insert((kind, BTreeSet::new())).1.insert(id);
            }
        }
        let mut batches = Vec::new();
        for (kind, ids) in by_kind.into_values() {
            if ids.len() > MOST_SINGLE_READS {
                batches.push((kind, Vec::from_iter(ids)));
            } else {
                batches.extend(ids.into_iter().map(|id| (kind, vec![id])));
            }
        }
        self.begin("confirming", batches.len());
        let read = async |(kind, ids): (&Kind, Vec<OwnerId>)| {
            let seen = match &ids[..] {
                [id] => self.read_one(kind, id).await.map(|seen| HashMap::from([(id.clone(), seen)])),
                _ => self.read_many(kind, ids).await,
            };
            self.progress.inc(1);
            seen.or_else(|failure| failure.survive().map(|_| HashMap::new()))
        };
        stream::iter(batches).map(read).buffer_unordered(Self::PARALLEL).try_concat().await
    }

    async fn read_one(&self, kind: &Kind, id: &OwnerId) -> Result<Observation, Failure> {
        match self.remote.read(&object_path(kind, id.namespace.as_deref(), &id.name)?, METADATA).await {
            Ok(json) => Ok(Observation::from(&Object::parse(&json)?)),
            Err(failure) if failure.is_gone(kind, &id.name) => Ok(Observation::Gone),
            Err(failure) => Err(failure),
        }
    }

    async fn read_many(
        &self,
        kind: &Kind,
        ids: Vec<OwnerId>,
    ) -> Result<HashMap<OwnerId, Observation>, Failure> {
        let first = ids.first().and_then(|id| id.namespace.clone());
        let namespace = first.as_deref().filter(|_| ids.iter().all(|id| id.namespace == first));
        let mut seen: HashMap<_, _> = ids.into_iter().map(|id| (id, Observation::Gone)).collect();
        let note = |object: &Object, _: &str| {
            if let Some(entry) =
                seen.get_mut(&OwnerId::new(kind, object.meta.namespace.as_deref(), object.name()))
            {
                *entry = object.into();
            }
        };
        self.remote.list(kind, Query { namespace, ..Query::default() }, note).await?;
        Ok(seen)
    }
}
