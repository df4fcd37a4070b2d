//! The model of a write: whether the object is tied afterwards. It is pure, and uses nothing of `src/`.

use super::wish::{Declaration, Manifest, Marker, Place, Policy, Source, Wish};

#[derive(Debug, Clone, PartialEq)]
pub struct Reference {
    pub uid: String,
    /// The owner of a direct reference.
    pub direct: Option<usize>,
    /// It came unseen with a copy or a restore.
    pub is_copied: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    /// What ownerstamp last acted on, whether or not that gave a reference.
    pub basis: Option<Declaration>,
    /// It did, whatever an unseen write has done to the reference since.
    pub gave_a_reference: bool,
}

/// A dependent as it is sent, stored or exported.
#[derive(Debug, Clone, Default)]
pub struct Version {
    pub manifest: Manifest,
    pub reference: Option<Reference>,
    pub record: Option<Record>,
    /// It has the label `ownerstamp.io/managed: "true"`.
    pub is_labelled: bool,
}

impl Version {
    pub fn basis(&self) -> Option<&Declaration> {
        self.record.as_ref()?.basis.as_ref()
    }

    pub fn uid(&self) -> Option<&str> {
        Some(&self.reference.as_ref()?.uid)
    }

    /// After a patch that leaves the stamps alone. An opt-out takes the place of our label.
    pub fn patched(&self, manifest: &Manifest) -> Version {
        let is_labelled = self.is_labelled && !manifest.opts_out();
        Version { manifest: manifest.clone(), is_labelled, ..self.clone() }
    }

    /// What a manifest asks for, on an object with this record. The highest apply number counts.
    fn asked_by(&self, manifest: &Manifest, policy: Policy) -> Option<Declaration> {
        let mut asked = manifest.declaration.clone().filter(|_| manifest.marker.is_none())?;
        let highest = self.basis().and_then(|basis| basis.apply_number);
        asked.apply_number = asked.apply_number.map(|number| number.max(highest.unwrap_or(0)));
        (asked.source != Source::Rule || policy.has_rule()).then_some(asked)
    }

    /// Whether it still asks for what its reference was made for.
    pub fn wants_its_reference(&self, policy: Policy) -> bool {
        self.asked_by(&self.manifest, policy).is_some_and(|asked| Some(&asked) == self.basis())
    }
}

/// A create or update.
pub struct Write<'a> {
    pub place: Place,
    pub policy: Policy,
    pub stored: Option<&'a Version>,
    pub sent: &'a Version,
    pub adopts: bool,
    /// It brings a record that is not the stored one.
    pub is_outdated: bool,
}

/// What a race can decide.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances {
    pub namespace_opts_out: bool,
    /// The stored reference came with a copy, has outlived an opt-out, or names an Anchor that is gone.
    pub is_stale: bool,
    /// The owners could not be read, or the Anchor written, in time.
    pub look_up_fails: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Tie {
    None,
    AsStored,
    Anew(Wish),
}

#[derive(Debug)]
pub struct Outcome {
    pub tie: Tie,
    pub record: Option<Record>,
    pub is_labelled: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Under today's policy: a create, an adoption or a first declaration.
    Anew,
    /// Follows what the update changes, and makes up for what was missed.
    Follow,
    OnlyRemove,
}

impl Write<'_> {
    /// What the object asks for after this write.
    pub fn asked(&self) -> Option<Declaration> {
        self.stored.unwrap_or(self.sent).asked_by(&self.sent.manifest, self.policy)
    }

    /// What ownerstamp makes of it, if it sees it.
    pub fn outcome(&self, circumstances: Circumstances) -> Outcome {
        let reach = self.reach(circumstances);
        let (tie, basis) = self.tie(reach, circumstances);
        let was_lost_unseen = self.stored.is_some_and(|it| {
            let is_kept = reach != Reach::Anew && it.reference.is_none() && it.basis() == basis.as_ref();
            is_kept && it.record.as_ref().is_some_and(|record| record.gave_a_reference)
        });
        let record = Record { basis, gave_a_reference: tie != Tie::None || was_lost_unseen };
        if reach != Reach::OnlyRemove {
            return Outcome { tie, record: Some(record), is_labelled: true };
        }
        let (stored, sent) = (self.stored.cloned().unwrap_or_default(), self.sent);
        let ends_opt_out =
            stored.manifest.opts_out() && !sent.manifest.opts_out() && sent.manifest.annotated().is_some();
        let keeps_record = (stored.record.is_some() && sent.record.is_some()) || ends_opt_out;
        let is_labelled =
            sent.is_labelled && (stored.is_labelled || (sent.record.is_none() && !self.is_in_scope()));
        Outcome { tie, record: keeps_record.then_some(record), is_labelled }
    }

    /// Custom resources always are, and the one in the cluster's scope is one.
    fn is_in_scope(&self) -> bool {
        let manifest = &self.sent.manifest;
        self.place == Place::ClusterScope
            || manifest.annotated().is_some()
            || (manifest.declaration.is_some() && self.policy.has_rule())
    }

    fn reach(&self, circumstances: Circumstances) -> Reach {
        let was_stamped = self.stored.is_some_and(|it| it.record.is_some() && it.is_labelled);
        let is_barred = self.policy == Policy::Audit
            || self.place == Place::Excluded
            || circumstances.namespace_opts_out
            || self.sent.manifest.opts_out();
        if is_barred || !(was_stamped || self.is_in_scope()) {
            return Reach::OnlyRemove;
        }
        let Some(stored) = self.stored.filter(|_| !self.adopts) else { return Reach::Anew };
        let (before, after) = (stored.manifest.annotated(), self.sent.manifest.annotated());
        let declares_anew = after.is_some_and(|after| {
            before.is_none_or(|before| {
                let apply_number = after.apply_number.and(before.apply_number);
                Declaration { apply_number, ..before.clone() } != *after
            })
        });
        let was_missed = after.is_some() && stored.record.is_none() && !stored.manifest.opts_out();
        match was_stamped {
            false if declares_anew => Reach::Anew,
            false if !was_missed => Reach::OnlyRemove,
            _ => Reach::Follow,
        }
    }

    /// Also returns the record's new basis.
    fn tie(&self, reach: Reach, circumstances: Circumstances) -> (Tie, Option<Declaration>) {
        let (asked, basis) = (self.asked(), self.stored.and_then(Version::basis));
        let is_changed = self.stored.is_none_or(|it| it.asked_by(&it.manifest, self.policy) != asked);
        let is_recorded = asked.as_ref() == basis;
        let was_by_rule = basis.is_some_and(|it| it.source == Source::Rule);
        let manifest = &self.sent.manifest;
        let awaits_its_rule = was_by_rule
            && !self.policy.has_rule()
            && !is_changed
            && manifest.marker.is_none()
            && manifest.annotated().is_none();

        if reach != Reach::Anew && !circumstances.is_stale && (is_recorded || awaits_its_rule) {
            let stored = self.stored.and_then(Version::uid);
            let stays = stored.is_some() && (reach == Reach::Follow || self.sent.uid() == stored);
            return (if stays { Tie::AsStored } else { Tie::None }, basis.cloned());
        }
        let Some(asked) = asked.filter(|_| reach != Reach::OnlyRemove) else { return (Tie::None, None) };
        let wish = asked.at(self.place);
        let is_refused = if reach == Reach::Anew || (is_changed && !is_recorded) {
            self.is_unmeant()
        } else if wish.by_rule && !was_by_rule {
            // A rule reaches an existing object only through adoption.
            return (Tie::None, None);
        } else {
            wish.needs_access_review()
        };
        (if is_refused || circumstances.look_up_fails { Tie::None } else { Tie::Anew(wish) }, Some(asked))
    }

    /// An old export, a replace that drops a keep marker, and a copy of what was refused give no owner.
    fn is_unmeant(&self) -> bool {
        let was_refused = self.sent.record.as_ref().is_some_and(|record| {
            !record.gave_a_reference
                && record.basis.is_some()
                && record.basis == self.sent.asked_by(&self.sent.manifest, self.policy)
        });
        self.stored.map_or(was_refused, |stored| {
            let is_replaced = stored.record.is_some() && self.sent.record.is_none();
            self.is_outdated || (is_replaced && stored.manifest.marker == Some(Marker::Keep))
        })
    }
}
