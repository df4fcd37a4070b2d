//! A live list, read a page at a time. It is whole, or an error.

use std::io;

use futures::AsyncReadExt;
use kube::{
    api::ListParams,
    core::{Request, Resource},
};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::Metadata;
use crate::{kinds::Kind, object::Object};

/// The first page shows how large the objects are, and later ones are sized to about this.
const PAGE_BYTES: usize = 384 << 10;
const FIRST_PAGE: u32 = 50;
const LARGEST_PAGE: usize = 500;
/// A larger page is asked for again with fewer objects. The API server takes no object above 3 MiB.
const MOST_PAGE_BYTES: usize = 4 << 20;

/// Bounds the memory of all lists together, whatever tenants store, and the connections with their buffers.
static PAGES_IN_MEMORY: Semaphore = Semaphore::const_new(4);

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
        let _turn = PAGES_IN_MEMORY.acquire().await;
        let body = client.request_stream(request.map_err(kube::Error::BuildRequest)?).await?;
        let mut json = Vec::new();
        let mut body = std::pin::pin!(body.take(MOST_PAGE_BYTES as u64 + 1));
        if body.read_to_end(&mut json).await.map_err(kube::Error::ReadEvents)? > MOST_PAGE_BYTES {
            let too_large = || kube::Error::ReadEvents(io::ErrorKind::FileTooLarge.into());
            params.limit = Some(params.limit.filter(|limit| *limit > 1).ok_or_else(too_large)?.div_ceil(10));
            continue;
        }
        let page: Page = serde_json::from_slice(&json).map_err(kube::Error::SerdeError)?;
        let items = page.items.unwrap_or_default();
        items.iter().try_for_each(&mut each).map_err(kube::Error::SerdeError)?;
        params.continue_token = page.metadata.token.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
        params.limit = Some((PAGE_BYTES * items.len() / json.len()).clamp(1, LARGEST_PAGE) as u32);
    }
}
