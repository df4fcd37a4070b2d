//! Lists, read a page at a time.

use std::{borrow::Cow, collections::HashSet};

use kube::api::ListParams;
use serde::Deserialize;

use super::{
    Failure, Remote,
    remote::{JSON, METADATA_LIST, collection},
};
use crate::{
    kinds::Kind,
    object::{Json, Object},
};

/// The first page shows how large the objects are, and later ones are sized to about this.
const PAGE_BYTES: usize = 1 << 20;
const FIRST_PAGE: u32 = 100;
const LARGEST_PAGE: usize = 2500;
const MOST_RESTARTS: usize = 3;

#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    /// `None` for all.
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a str>,
    pub fields: Option<&'a str>,
    /// Whole objects, where the metadata will not do.
    pub whole: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow, default)]
    metadata: PageMeta<'a>,
    items: Option<Vec<Json<'a>>>,
}

#[derive(Default, Deserialize)]
struct PageMeta<'a> {
    #[serde(borrow, default, rename = "continue")]
    next: Cow<'a, str>,
}

impl Remote {
    /// Hands over each object once, with its JSON, even where the list has to start again.
    pub async fn list(
        &self,
        kind: &Kind,
        query: Query<'_>,
        mut each: impl FnMut(&Object, &str),
    ) -> Result<(), Failure> {
        let collection = collection(kind, query.namespace);
        let accept = if query.whole { JSON } else { METADATA_LIST };
        let mut params = ListParams {
            label_selector: query.labels.map(Into::into),
            field_selector: query.fields.map(Into::into),
            limit: Some(FIRST_PAGE),
            ..ListParams::default()
        };
        let (mut seen, mut restarts) = (HashSet::new(), 0);
        loop {
            let body = match self.read(&collection.list(&params)?.uri().to_string(), accept).await {
                // The snapshot has expired. The API server offers a token to go on in a newer one.
                Err(Failure::Refused(status)) if status.code == 410 && restarts < MOST_RESTARTS => {
                    params.continue_token = status.metadata.and_then(|offer| offer.continue_);
                    restarts += 1;
                    continue;
                }
                body => body?,
            };
            let page: Page = serde_json::from_str(&body)?;
            let items = page.items.unwrap_or_default();
            for json in &items {
                let object = Object::parse(json.get())?;
                if seen.insert(format!(
                    "{}/{}",
                    object.meta.namespace.as_deref().unwrap_or(""),
                    object.name()
                )) {
                    each(&object, json.get());
                }
            }
            if page.metadata.next.is_empty() {
                return Ok(());
            }
            params.continue_token = Some(page.metadata.next.into_owned());
            params.limit = Some((PAGE_BYTES * items.len() / body.len()).clamp(10, LARGEST_PAGE) as u32);
        }
    }
}
