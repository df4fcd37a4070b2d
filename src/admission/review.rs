//! The few fields of an AdmissionReview that a decision needs, borrowed from the body.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::authentication::v1::UserInfo;
use serde::Deserialize;
use tokio::sync::SemaphorePermit;

use super::limits;
use crate::{
    decide::{DeleteOptions, Operation, Request, User},
    kinds::{Catalog, Kind},
    names,
    object::{Object, Text},
    register::probe,
};

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";
pub(super) const KIND: &str = "AdmissionReview";

#[derive(Debug, thiserror::Error)]
pub enum BadReview {
    #[error("the body is not UTF-8: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    #[error("the body is not an AdmissionReview: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the body is not an AdmissionReview: its apiVersion and kind must be {API_VERSION} and {KIND}")]
    Type,
    #[error("the AdmissionReview has no {0}")]
    Lacks(&'static str),
    #[error("the AdmissionReview has over {} labels, references and other entries", limits::MAX_PER_REVIEW)]
    TooManyEntries,
    #[error("too many large reviews are under way; try again")]
    Busy,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct Envelope<'a> {
    #[serde(borrow, default)]
    api_version: Text<'a>,
    #[serde(default)]
    kind: Text<'a>,
    request: Option<Review<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a request")]
pub(super) struct Review<'a> {
    #[serde(borrow)]
    pub uid: Text<'a>,
    kind: GroupVersionKind<'a>,
    sub_resource: Option<Text<'a>>,
    namespace: Option<Text<'a>>,
    operation: Text<'a>,
    #[serde(default)]
    user_info: Requester<'a>,
    /// Boxed, since a review is moved many times on its way out of the parser.
    pub object: Option<Box<Object<'a>>>,
    old_object: Option<Box<Object<'a>>>,
    dry_run: Option<bool>,
    options: Option<Options<'a>>,
    #[serde(skip)]
    _share: Option<SemaphorePermit<'static>>,
}

/// Those of a create, an update or a delete.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Options<'a> {
    #[serde(borrow)]
    field_manager: Option<Text<'a>>,
    propagation_policy: Option<String>,
    orphan_dependents: Option<bool>,
}

#[derive(Deserialize)]
struct GroupVersionKind<'a> {
    #[serde(borrow, default)]
    group: Text<'a>,
    version: Text<'a>,
    kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requester<'a> {
    #[serde(borrow)]
    username: Text<'a>,
    uid: Option<Text<'a>>,
    groups: Option<Vec<Text<'a>>>,
    extra: Option<BTreeMap<Text<'a>, Option<Vec<Text<'a>>>>>,
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, BadReview> {
        let json = std::str::from_utf8(body)?;
        limits::check(json)?;
        let envelope: Envelope = serde_json::from_str(json)?;
        if (&*envelope.api_version, &*envelope.kind) != (API_VERSION, KIND) {
            return Err(BadReview::Type);
        }
        let review = envelope.request.ok_or(BadReview::Lacks("request"))?;
        if review.uid.is_empty() {
            return Err(BadReview::Lacks("request.uid"));
        }
        Ok(Self { _share: limits::reserve(review.entries())?, ..review })
    }

    pub fn is_probe(&self) -> bool {
        *self.kind.group == *names::GROUP
            && self.object.as_ref().is_some_and(|it| it.label(probe::LABEL).is_some())
    }

    fn entries(&self) -> usize {
        let Requester { groups, extra, .. } = &self.user_info;
        let lists = extra.iter().flat_map(BTreeMap::values).chain([groups]);
        let objects = self.object.iter().chain(&self.old_object);
        lists.map(|list| 1 + list.as_ref().map_or(0, Vec::len)).chain(objects.map(|it| it.entries())).sum()
    }

    pub fn kind(&self, catalog: &Catalog) -> Arc<Kind> {
        let GroupVersionKind { group, version, kind } = &self.kind;
        let guess = || Arc::new(Kind::guess(group, version, kind, self.namespace().is_some()));
        catalog.get(group, kind).map_or_else(guess, Arc::clone)
    }

    /// `None` for what is never decided on: a subresource, a CONNECT, a delete of nothing.
    pub fn request<'r>(&'r self, kind: &'r Kind) -> Result<Option<Request<'r>>, BadReview> {
        if self.sub_resource.as_ref().is_some_and(|name| !name.is_empty()) {
            return Ok(None);
        }
        let new = self.object.as_deref().ok_or(BadReview::Lacks("request.object"));
        let (operation, object) = match (&*self.operation, self.old_object.as_deref()) {
            ("CREATE", _) => (Operation::Create, new?),
            ("UPDATE", Some(old)) => (Operation::Update { old }, new?),
            ("UPDATE", None) => return Err(BadReview::Lacks("request.oldObject")),
            ("DELETE", Some(old)) => {
                let options = self.options.as_ref().map(|it| DeleteOptions {
                    propagation_policy: it.propagation_policy.clone(),
                    orphan_dependents: it.orphan_dependents,
                });
                (Operation::Delete(options.unwrap_or_default()), old)
            }
            ("DELETE" | "CONNECT", _) => return Ok(None),
            _ => return Err(BadReview::Lacks("request.operation of CREATE, UPDATE, DELETE or CONNECT")),
        };
        let extra =
            |key: &str| self.user_info.extra.as_ref()?.get(key)?.as_ref()?.first().map(|value| &**value);
        let user = User {
            name: &self.user_info.username,
            pod: extra(names::POD_NAME_EXTRA).zip(extra(names::POD_UID_EXTRA)),
        };
        // A Namespace's review names it as its own namespace.
        let namespace = self.namespace().filter(|_| kind.namespaced);
        let manager = self.options.as_ref().and_then(|options| options.field_manager.as_deref());
        Ok(Some(Request { kind, namespace, operation, object, user, manager }))
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.object.as_deref().or(self.old_object.as_deref()).map_or("", Object::name)
    }

    pub fn kind_name(&self) -> &str {
        &self.kind.kind
    }

    pub fn operation(&self) -> &str {
        &self.operation
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    pub fn user_info(&self) -> UserInfo {
        let Requester { username, uid, groups, extra } = &self.user_info;
        let owned = |list: &Option<Vec<Text>>| list.iter().flatten().map(|text| text.to_string()).collect();
        UserInfo {
            username: Some(username.to_string()),
            uid: uid.as_deref().map(Into::into),
            groups: Some(owned(groups)),
            extra: Some(
                extra.iter().flatten().map(|(key, values)| (key.to_string(), owned(values))).collect(),
            ),
        }
    }
}
