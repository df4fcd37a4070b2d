//! The model's words for what users and admins ask for.

/// Owners are numbered. Those below this are ConfigMaps in the world's namespace.
pub const NAMESPACE: usize = 3;
/// A ConfigMap that never exists.
pub const MISSPELT: usize = 4;
/// Added to a ConfigMap's number, its namesake in another namespace. None ever exists.
pub const ABROAD: usize = 10;

/// Where a dependent lives, as seen from its owners.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    Home,
    OtherNamespace,
    ClusterScope,
    /// `kube-system`
    Excluded,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delay {
    Zero,
    Second,
    /// Longer than any game, so it is never over.
    Month,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Rule,
    Annotation,
    /// One that names its owners' namespace, and so means the same wherever it is copied.
    QualifiedAnnotation,
}

/// What a dependent says that it goes with.
#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    pub source: Source,
    pub owners: Vec<usize>,
    pub delay: Delay,
    pub apply_number: Option<u32>,
}

/// What a declaration means in its place. Dependents with the same wish share an Anchor.
#[derive(Debug, Clone, PartialEq)]
pub struct Wish {
    pub place: Place,
    pub owners: Vec<usize>,
    pub delay: Delay,
    pub apply_number: Option<u32>,
    pub by_rule: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker {
    Keep,
    OptOut,
}

/// What a dependent's author has written.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Manifest {
    pub declaration: Option<Declaration>,
    pub marker: Option<Marker>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Policy {
    #[default]
    Enforced,
    RuleNarrowed,
    RuleRemoved,
    Audit,
}

impl Policy {
    pub fn has_rule(self) -> bool {
        matches!(self, Policy::Enforced | Policy::Audit)
    }
}

impl Manifest {
    /// The declaration, if it stands in annotations.
    pub fn annotated(&self) -> Option<&Declaration> {
        self.declaration.as_ref().filter(|it| it.source != Source::Rule)
    }

    pub fn apply_number(&self) -> Option<u32> {
        self.declaration.as_ref()?.apply_number
    }

    pub fn opts_out(&self) -> bool {
        self.marker == Some(Marker::OptOut)
    }
}

impl Declaration {
    pub fn at(&self, place: Place) -> Wish {
        let means_home = place == Place::Home || self.source == Source::QualifiedAnnotation;
        let locate = |&owner: &usize| if means_home || owner == NAMESPACE { owner } else { owner + ABROAD };
        let (delay, apply_number, by_rule) = (self.delay, self.apply_number, self.source == Source::Rule);
        Wish { place, owners: self.owners.iter().map(locate).collect(), delay, apply_number, by_rule }
    }
}

impl Wish {
    /// Whether an owner is in another namespace or in none.
    pub fn needs_access_review(&self) -> bool {
        self.owners.iter().any(|&owner| owner == NAMESPACE || (self.place != Place::Home && owner < ABROAD))
    }

    /// The owner that gets a direct reference, provided that it is alive.
    pub fn direct_owner(&self) -> Option<usize> {
        let [owner] = self.owners[..] else { return None };
        let is_plain = self.delay == Delay::Zero && self.apply_number.is_none() && !self.by_rule;
        (is_plain && (self.place == Place::Home || owner == NAMESPACE)).then_some(owner)
    }
}
