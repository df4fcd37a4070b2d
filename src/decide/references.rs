//! Telling our ownerReferences from others' and sound ones from stale ones, and writing the list.

use std::collections::{HashMap, HashSet};

use super::{AnchorFate, Edits, Need, Record, context::Context};
use crate::{
    anchor::{self, State},
    kinds::split_api_version,
    names,
    object::{Object, OwnerReference},
};

/// The references of ours on a stored object.
pub fn our_references<'a>(object: &'a Object) -> impl Iterator<Item = &'a OwnerReference> {
    let record = object.references().first().and_then(|_| Record::of(object)).unwrap_or_default();
    object
        .references()
        .iter()
        .filter(move |reference| record.claims(reference) || is_labelled(object, reference))
}

/// A write that the webhook missed may have dropped the record. Our labels still name a direct owner then.
fn is_labelled(object: &Object, reference: &OwnerReference) -> bool {
    Record::could_claim(reference)
        && object.label(names::OWNER_KIND) == Some(&reference.kind)
        && object.label(names::OWNER_NAME) == Some(&reference.name)
        && object.tracks_its_writers()
        && object.senders_of(reference).next().is_none()
}

/// Whether a reference on the new or the old object is ours.
///
/// The record that a client sends has no say over what is stored. It only exposes a reference
/// that came along with a copy, whose UID may be stale.
pub(super) fn is_ours(context: &Context, reference: &OwnerReference) -> bool {
    let claims = |record: &Option<Record>| record.as_ref().is_some_and(|record| record.claims(reference));
    let old = context.request.old().filter(|old| old.references().iter().any(|it| it.uid == reference.uid));
    anchor::is_reference(reference)
        || claims(&context.stored)
        || old.map_or_else(|| claims(&context.sent), |old| is_labelled(old, reference))
}

/// Our references on the old object.
pub(super) fn stored(context: &Context) -> Vec<OwnerReference> {
    let stored = context.request.old().map_or(&[][..], |old| old.references());
    stored.iter().filter(|reference| is_ours(context, reference)).cloned().collect()
}

/// Whether the last check could ever let the old object go by these references of its.
pub(super) fn are_sound(context: &Context, stored: &[OwnerReference]) -> Result<bool, Need> {
    let Some(old) = context.request.old() else { return Ok(true) };
    for reference in stored {
        let is_made_for_it =
            context.stored.as_ref().is_some_and(|record| record.was_made_for(old, reference));
        if !is_made_for_it || old.opts_out() || !leads_to_its_owner(context, old, reference)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn leads_to_its_owner(context: &Context, object: &Object, reference: &OwnerReference) -> Result<bool, Need> {
    if !anchor::is_reference(reference) {
        let catalog = &context.facts.catalog;
        let is_known = catalog.get(split_api_version(&reference.api_version).0, &reference.kind).is_some();
        return Ok(!is_known || !catalog.is_complete() || catalog.referenced(reference).is_some());
    }
    Ok(match context.facts.fate(reference)? {
        Ok(AnchorFate::Exists) | Err(_) => true,
        Ok(AnchorFate::Deleted(tombstone)) => {
            // A deploy at the last moment gets a new Anchor, and any other write leaves the object due.
            let is_renewed =
                tombstone.spec.expiry.as_ref().is_some_and(|expiry| expiry.after_seconds.is_some())
                    && context.new.object.differs_in_content(object);
            let is_due =
                tombstone.status.state == State::Leaving || (tombstone.status.is_expiring() && !is_renewed);
            tombstone.covers(object) && is_due
        }
        Ok(AnchorFate::Missing) => false,
    })
}

/// Takes references of ours that the client sent, and that are right, from their field managers. Only
/// those that the webhook never saw then have one.
pub(super) fn take_over(context: &Context, record: &Record, ours: &[OwnerReference], edits: &mut Edits) {
    let claimed = ours.iter().filter(|reference| record.claims(reference));
    edits.unmanaged = claimed.flat_map(|reference| context.new.object.senders_of(reference)).collect();
}

/// Makes `ours` the object's only references of ours, and leaves all others as they were sent.
pub(super) fn write(context: &Context, ours: &[OwnerReference], edits: &mut Edits) {
    let sent = context.new.object.references();
    let kept = sent.iter().filter_map(|sent| match is_ours(context, sent) {
        true => ours.iter().find(|wanted| wanted.uid == sent.uid),
        false => Some(sent),
    });
    let present: HashSet<_> = sent.iter().map(|reference| &reference.uid).collect();
    let added = ours.iter().filter(|reference| !present.contains(&reference.uid));
    let mut list: Vec<_> = kept.chain(added).cloned().collect();
    if list == sent {
        return;
    }
    // Where the cluster enforces it, even a change of order needs the requester's right to delete.
    if let Some(old) = context.request.old() {
        let places: HashMap<_, _> =
            old.references().iter().enumerate().map(|(place, old)| (&old.uid, place)).collect();
        list.sort_by_key(|reference| places.get(&reference.uid).copied().unwrap_or(usize::MAX));
    }
    edits.references = Some(list);
}
