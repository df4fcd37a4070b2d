//! A live list, read a page at a time. It is whole, or an error.

use kube::{
    api::ListParams,
    core::{Request, Resource},
};
use serde::Deserialize;

use super::Metadata;
use crate::{kinds::Kind, object::Object};

/// The first page shows how large the objects are, and later ones are sized to about this.
const PAGE_BYTES: usize = 1 << 20;
const FIRST_PAGE: u32 = 100;
const LARGEST_PAGE: usize = 500;

#[derive(Clone, Copy)]
pub(super) enum Detail {
    Metadata,
    Whole,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    /// An empty list has it too, as null, so an answer without it is none.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<Object<'a>>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(rename = "continue")]
    token: Option<String>,
}

pub(super) async fn list(
    client: &kube::Client,
    kind: &Kind,
    namespace: Option<&str>,
    detail: Detail,
    mut each: impl FnMut(&Object) -> serde_json::Result<()>,
) -> kube::Result<()> {
    let collection = Request::new(Metadata::url_path(&kind.api_resource(), namespace));
    let mut params = ListParams::default().limit(FIRST_PAGE);
    loop {
        let request = match detail {
            Detail::Metadata => collection.list_metadata(&params),
            Detail::Whole => collection.list(&params),
        };
        let json = client.request_text(request.map_err(kube::Error::BuildRequest)?).await?;
        let page: Page = serde_json::from_str(&json).map_err(kube::Error::SerdeError)?;
        let items = page.items.unwrap_or_default();
        items.iter().try_for_each(&mut each).map_err(kube::Error::SerdeError)?;
        params.continue_token = page.metadata.token.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
        params.limit = Some((PAGE_BYTES * items.len() / json.len()).clamp(10, LARGEST_PAGE) as u32);
    }
}
