//! Reads request bodies within a memory budget. Small ones need none of it, so large ones cannot starve them.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};

const MAX_BYTES: usize = 16 << 20;
/// Bounded by the number of connections alone.
const SMALL_BYTES: usize = 64 << 10;
const MEDIUM_BYTES: usize = 1 << 20;
const MEDIUM_BUDGET: usize = 16 << 20;
const LARGE_BUDGET: usize = 32 << 20;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
const BUDGET_WAIT: Duration = Duration::from_secs(2);
/// While others wait for its share of the budget, a sender must keep up this much each period.
const MIN_PROGRESS_BYTES: usize = 256 << 10;
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BodyError {
    #[error("the body is over the limit of 16 MiB")]
    TooLarge,
    #[error("the body arrived too slowly")]
    TooSlow,
    #[error("too many large reviews are under way; try again")]
    Overloaded,
    #[error("the body ended early or is badly framed")]
    Broken,
}

/// A whole body, which holds its share of the budget until it is dropped.
pub struct Received<'a> {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'a>>,
}

pub struct Budget {
    medium: Pool,
    large: Pool,
}

impl Default for Budget {
    fn default() -> Self {
        Self { medium: Pool::new(MEDIUM_BUDGET), large: Pool::new(LARGE_BUDGET) }
    }
}

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Received<'_>, BodyError> {
        timeout(READ_TIMEOUT, self.read_untimed(body)).await.unwrap_or(Err(BodyError::TooSlow))
    }

    async fn read_untimed(&self, mut body: Body) -> Result<Received<'_>, BodyError> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let most = declared.unwrap_or(MAX_BYTES);
        if most > MAX_BYTES {
            return Err(BodyError::TooLarge);
        }
        // Reading the start first means that a head alone reserves nothing.
        let mut bytes = Vec::new();
        while bytes.len() <= SMALL_BYTES {
            match next_chunk(&mut body).await? {
                Some(whole) if Some(whole.len()) == declared => {
                    return Ok(Received { bytes: whole, _share: None });
                }
                Some(chunk) => {
                    bytes.reserve_exact(most.min(SMALL_BYTES).saturating_sub(bytes.len()).max(chunk.len()));
                    bytes.extend_from_slice(&chunk);
                }
                None => return Ok(Received { bytes: bytes.into(), _share: None }),
            }
        }
        let pool = if most <= MEDIUM_BYTES { &self.medium } else { &self.large };
        let share = pool.reserve(most).await?;
        bytes.reserve_exact(most.saturating_sub(bytes.len()));
        // Boxed, so that the usual small review does not carry this future's size.
        Box::pin(read_rest(&mut body, &mut bytes, pool)).await?;
        Ok(Received { bytes: bytes.into(), _share: Some(share) })
    }
}

async fn read_rest(body: &mut Body, bytes: &mut Vec<u8>, pool: &Pool) -> Result<(), BodyError> {
    loop {
        let before = bytes.len();
        let mut period = pin!(sleep(PROGRESS_PERIOD));
        loop {
            tokio::select! {
                chunk = next_chunk(body) => match chunk? {
                    Some(chunk) if bytes.len() + chunk.len() > MAX_BYTES => return Err(BodyError::TooLarge),
                    Some(chunk) => bytes.extend_from_slice(&chunk),
                    None => return Ok(()),
                },
                () = &mut period => break,
            }
        }
        if bytes.len() - before < MIN_PROGRESS_BYTES && pool.waiting.load(Relaxed) > 0 {
            return Err(BodyError::TooSlow);
        }
    }
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, BodyError> {
    let frame = body.frame().await.transpose().map_err(|_| BodyError::Broken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

struct Pool {
    bytes: Semaphore,
    waiting: AtomicUsize,
}

impl Pool {
    fn new(bytes: usize) -> Self {
        Self { bytes: Semaphore::new(bytes), waiting: 0.into() }
    }

    async fn reserve(&self, bytes: usize) -> Result<SemaphorePermit<'_>, BodyError> {
        self.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.waiting);
        let share = timeout(BUDGET_WAIT, self.bytes.acquire_many(bytes as u32)).await;
        share.ok().and_then(Result::ok).ok_or(BodyError::Overloaded)
    }
}

/// Counts down also when the caller hangs up while it waits.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{StreamExt, stream};

    use super::*;

    /// A body of unknown length that stalls after `length` bytes unless it `ends`.
    fn chunked(length: usize, ends: bool) -> Body {
        let chunks = (0..length).step_by(8192).map(move |at| vec![b' '; 8192.min(length - at)]);
        let stall = stream::pending().take(usize::from(!ends));
        Body::from_stream(stream::iter(chunks).chain(stall).map(Ok::<_, Infallible>))
    }

    #[tokio::test]
    async fn a_body_is_read_up_to_the_limit_and_not_a_byte_more() {
        let budget = Budget::default();
        for length in [0, 1, SMALL_BYTES, SMALL_BYTES + 1, MEDIUM_BYTES + 1, MAX_BYTES] {
            assert_eq!(budget.read(chunked(length, true)).await.unwrap().bytes.len(), length);
        }
        assert_eq!(budget.read(chunked(MAX_BYTES + 1, true)).await.err(), Some(BodyError::TooLarge));
        assert_eq!(budget.large.bytes.available_permits(), LARGE_BUDGET);
    }

    #[tokio::test]
    async fn a_spent_budget_refuses_large_bodies_and_no_small_one() {
        let budget = Budget::default();
        let _spent = budget.large.reserve(LARGE_BUDGET).await.unwrap();
        assert!(budget.read(chunked(SMALL_BYTES, true)).await.is_ok());
        assert_eq!(budget.read(chunked(MEDIUM_BYTES, true)).await.err(), Some(BodyError::Overloaded));
    }

    #[tokio::test]
    async fn a_stalled_sender_loses_its_share_to_one_that_waits() {
        let budget = Budget::default();
        let _half = budget.large.reserve(LARGE_BUDGET - MAX_BYTES).await.unwrap();
        let (stalled, waiting) = tokio::join!(
            biased;
            budget.read(chunked(2 * SMALL_BYTES, false)),
            budget.read(chunked(MEDIUM_BYTES, true))
        );
        assert_eq!((stalled.err(), waiting.err()), (Some(BodyError::TooSlow), None));
    }
}
