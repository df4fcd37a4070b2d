//! Bounds the memory of parsed reviews. A label or a reference of a few bytes takes a hundred or two once
//! parsed, so a limit on bytes alone would let one made-up review take a gigabyte.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::BadReview;
use crate::object::Text;

/// Above an update of an object that fills etcd's 1.5 MB with labels.
pub(super) const MAX_PER_REVIEW: usize = 350_000;
/// A review this small never competes, so large ones cannot starve it.
const FREE: usize = 200;
static IN_ALL_REVIEWS: Semaphore = Semaphore::const_new(400_000);

/// Review, request, object, metadata, labels: nothing deeper is collected.
const DEPTH: u8 = 5;

/// Refuses a review before parsing it would collect too much.
pub(super) fn check(json: &str) -> Result<(), BadReview> {
    // Each entry has a comma or a square bracket before it, but for the first of a handful of maps. So only a
    // review of megabytes of tiny values needs a second pass.
    if json.len() <= MAX_PER_REVIEW || marks(json) < MAX_PER_REVIEW {
        return Ok(());
    }
    let count = Count { levels: DEPTH, only_metadata: false };
    let entries = count.deserialize(&mut serde_json::Deserializer::from_str(json))?;
    if entries > MAX_PER_REVIEW { Err(BadReview::TooManyEntries) } else { Ok(()) }
}

/// Summed as bytes, a stretch at a time, which the compiler turns into vector instructions.
fn marks(json: &str) -> usize {
    let is_mark = |byte: &u8| u8::from(*byte == b',') | u8::from(*byte == b'[');
    json.as_bytes().chunks(128).map(|stretch| usize::from(stretch.iter().map(is_mark).sum::<u8>())).sum()
}

/// A share of what all reviews may hold together while they wait for look-ups.
pub(super) fn reserve(entries: usize) -> Result<Option<SemaphorePermit<'static>>, BadReview> {
    let share = (entries > FREE).then(|| IN_ALL_REVIEWS.try_acquire_many(entries.min(MAX_PER_REVIEW) as u32));
    share.transpose().map_err(|_| BadReview::Busy)
}

/// Counts the entries of maps and lists without keeping any.
#[derive(Clone, Copy)]
struct Count {
    levels: u8,
    /// In an object under review, the values of the other fields are skipped.
    only_metadata: bool,
}

impl Count {
    fn below(self, key: &str) -> Self {
        let levels = if self.only_metadata && key != "metadata" { 0 } else { self.levels - 1 };
        Self { levels, only_metadata: levels == DEPTH - 2 && matches!(key, "object" | "oldObject") }
    }
}

impl<'de> DeserializeSeed<'de> for Count {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        if self.levels == 0 {
            deserializer.deserialize_ignored_any(IgnoredAny).map(|_| 0)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

macro_rules! scalars_hold_none {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<usize, E> {
            Ok(0)
        })*
    };
}

impl<'de> Visitor<'de> for Count {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    scalars_hold_none!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<usize, M::Error> {
        let mut entries = 0;
        while let Some(key) = map.next_key::<Text>()? {
            entries += 1 + map.next_value_seed(self.below(&key))?;
        }
        Ok(entries)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<usize, S::Error> {
        let mut entries = 0;
        while let Some(inside) = list.next_element_seed(self.below(""))? {
            entries += 1 + inside;
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checks(request: &str, entries: usize) -> bool {
        let keys: String = (0..entries).map(|key| format!("\"{key}\":0,")).collect();
        let request = request.replace("MAP", &format!("{{{keys}\"a\":0}}"));
        let request = request.replace("LIST", &format!("[{}0]", "{},".repeat(entries)));
        check(&format!("{{\"request\":{request}}}")).is_ok()
    }

    #[test]
    fn only_what_parsing_would_collect_is_limited() {
        for collected in [
            r#"{"object":{"metadata":{"labels":MAP}}}"#,
            r#"{"oldObject":{"metadata":{"ownerReferences":LIST}}}"#,
            r#"{"object":{"m\u0065tadata":[LIST]}}"#,
            r#"{"object":MAP}"#,
            r#"{"userInfo":{"extra":{"a":LIST}}}"#,
        ] {
            assert!(!checks(collected, MAX_PER_REVIEW), "{collected}");
        }
        assert!(checks(r#"{"object":{"spec":LIST,"metadata":{"managedFields":[MAP]}}}"#, MAX_PER_REVIEW));
        let update = r#"{"object":{"metadata":{"labels":MAP}},"oldObject":{"metadata":{"labels":MAP}}}"#;
        assert!(checks(update, 170_000));
    }

    #[test]
    fn large_reviews_share_a_budget_that_small_ones_do_not_need() {
        let held = reserve(MAX_PER_REVIEW).unwrap();
        assert!(matches!(reserve(MAX_PER_REVIEW), Err(BadReview::Busy)));
        assert!(reserve(FREE).unwrap().is_none());
        drop(held);
        assert!(reserve(MAX_PER_REVIEW).is_ok());
    }
}
