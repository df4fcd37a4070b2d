//! Chooses the certificate to serve: a new one is used only once the API server trusts it.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use super::{Bundle, CLOCK_PERIOD, Identity, Leaf, leaf::expiry, tls::Tls, unix_now};
use crate::{
    metrics::Metrics,
    readiness::{Part, Readiness},
    tasks,
};

/// A certificate this many seconds from its end is not worth holding on to.
const EXPIRY_MARGIN: i64 = 3;

/// What the API server checks our certificate against.
#[derive(Clone, PartialEq)]
pub enum Trust {
    Unknown,
    /// The distinct `caBundle`s of the webhook entries that have rules.
    Bundles(Vec<Bundle>),
}

impl Trust {
    pub fn accepts(&self, leaf: &Leaf) -> bool {
        self.check(leaf, unix_now()).is_ok()
    }

    fn check(&self, leaf: &Leaf, at: i64) -> Result<(), &'static str> {
        match self {
            _ if leaf.expires <= at => Err("the certificate has expired"),
            _ if leaf.begins > at => Err("the certificate is not valid yet"),
            Self::Unknown => Err("the webhook configurations have not been read yet"),
            Self::Bundles(all) if all.iter().all(|bundle| leaf.vouched_until(bundle) > Some(at)) => Ok(()),
            Self::Bundles(_) => Err("the registered caBundle does not trust this pod's certificate"),
        }
    }

    /// `settled` says that every API server has had time to learn of this trust.
    fn prefers(&self, offered: &Leaf, served: &Leaf, settled: bool, now: i64) -> bool {
        if offered.begins > now && served.begins <= offered.begins {
            return false;
        }
        let nobody_calls = matches!(self, Self::Bundles(all) if all.is_empty());
        nobody_calls
            || self.check(served, now + EXPIRY_MARGIN).is_err()
            || (settled && self.check(offered, now).is_ok())
    }
}

pub struct Keeper {
    pub offers: watch::Receiver<Option<Identity>>,
    pub trust: watch::Receiver<Trust>,
    pub settle: Duration,
    pub tls: Arc<Tls>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
}

impl Keeper {
    /// Publishes the leaf being served, with the CAs of both that and the next one.
    pub fn start(self) -> watch::Receiver<Option<Identity>> {
        let (identity, receiver) = watch::channel(None);
        tasks::spawn("certificate keeper", self.run(identity));
        receiver
    }

    async fn run(mut self, identity: watch::Sender<Option<Identity>>) {
        self.readiness.set(Part::Certificate, Err("waiting for the CA's Secret"));
        let mut served: Option<Identity> = None;
        let mut trust_changed = Instant::now();
        let mut announced = None;
        loop {
            let offered = self.offers.borrow_and_update().clone();
            if let Some(offered) = offered {
                let (trust, now) = (self.trust.borrow().clone(), unix_now());
                let settled = trust_changed.elapsed() >= self.settle;
                let kept = served.take().filter(|served| {
                    *served == offered || !trust.prefers(&offered.leaf, &served.leaf, settled, now)
                });
                let served = served.insert(kept.unwrap_or_else(|| self.serve(&offered)));
                let is_held_back = *served != offered && settled;
                if is_held_back && announced.replace(offered.leaf.clone()).as_ref() != Some(&offered.leaf) {
                    warn!("a new certificate waits until caBundle trusts it, and it is valid");
                }
                self.readiness.set(Part::Certificate, trust.check(&served.leaf, now));
                let both = Some(with_authorities_of(served, &offered));
                if *identity.borrow() != both {
                    identity.send_replace(both);
                }
            }
            tokio::select! {
                biased;
                Ok(()) = self.trust.changed() => trust_changed = Instant::now(),
                Ok(()) = self.offers.changed() => {}
                () = sleep(CLOCK_PERIOD) => {}
            }
        }
    }

    fn serve(&self, identity: &Identity) -> Identity {
        self.tls.serve(identity.leaf.key.clone());
        self.metrics.set_certificate_expiry("leaf", identity.leaf.expires);
        let authorities = identity.authorities.iter().flat_map(Bundle::iter);
        let signers =
            authorities.filter(|der| identity.leaf.vouched_until(&Bundle::from_iter([*der])).is_some());
        if let Some(expires) = signers.filter_map(expiry).max() {
            self.metrics.set_certificate_expiry("ca", expires);
        }
        let expires = jiff::Timestamp::from_second(identity.leaf.expires).unwrap_or(jiff::Timestamp::MAX);
        info!(%expires, "serving a new certificate");
        identity.clone()
    }
}

fn with_authorities_of(served: &Identity, offered: &Identity) -> Identity {
    let both = served.authorities.as_ref().zip(offered.authorities.as_ref());
    Identity {
        leaf: served.leaf.clone(),
        authorities: both.map(|(served, offered)| served.iter().chain(offered.iter()).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Authority, *};

    #[test]
    fn a_new_ca_is_used_only_after_it_is_trusted_or_when_the_old_one_is_of_no_use() {
        let hour = Duration::from_hours(1);
        let [old, new] = [(); 2].map(|()| Authority::generate(hour).unwrap().sign("a.b.svc", hour).unwrap());
        let [only_old, only_new, both] =
            [&old, &new, &with_authorities_of(&old, &new)].map(|it| it.authorities.clone().unwrap());
        let switches = |bundles: &[&Bundle], settled, now| {
            Trust::Bundles(bundles.iter().copied().cloned().collect())
                .prefers(&new.leaf, &old.leaf, settled, now)
        };
        let now = unix_now();
        assert!(!switches(&[&only_old], true, now));
        assert!(!switches(&[&both, &only_old], true, now));
        assert!(!switches(&[&both], false, now));
        assert!(switches(&[&both], true, now));
        assert!(switches(&[&only_new], false, now));
        assert!(switches(&[&both], false, old.leaf.expires - 1));
        assert!(switches(&[], false, now));
    }

    #[test]
    fn a_certificate_is_not_served_before_it_is_valid() {
        let hour = Duration::from_hours(1);
        let (authority, now) = (Authority::generate(hour).unwrap(), unix_now());
        let served = authority.sign("a.b.svc", hour).unwrap().leaf;
        let early = Leaf { begins: now + 60, ..served.clone() };
        for trust in [Trust::Bundles(vec![authority.bundle()]), Trust::Bundles(Vec::new())] {
            assert!(!trust.prefers(&early, &served, true, now) && trust.check(&early, now).is_err());
            assert!(trust.prefers(&early, &served, true, now + 60) && trust.check(&early, now + 60).is_ok());
        }
    }
}
