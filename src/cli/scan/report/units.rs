//! Ages and sizes as people read them.

use std::fmt;

use jiff::Timestamp;

use crate::cli::{scan::Size, terminal::counted};

/// In seconds. It is shown in its largest unit.
#[derive(Clone, Copy)]
pub struct Age(pub u64);

impl Age {
    /// A clock that lags the cluster's gives zero.
    pub fn between(since: Timestamp, now: Timestamp) -> Self {
        Self(now.duration_since(since).as_secs().try_into().unwrap_or(0))
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(86400, 'd'), (3600, 'h'), (60, 'm')];
        let (length, unit) = units.into_iter().find(|(length, _)| self.0 >= 2 * length).unwrap_or((1, 's'));
        write!(f, "{}{unit}", self.0 / length)
    }
}

impl fmt::Display for Size {
    /// Nothing for a size of zero.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let storage = (self.storage_bytes > 0).then(|| match self.storage_bytes {
            bytes @ ..0x4000_0000 => format!("{} MiB", bytes.div_ceil(1 << 20)),
            bytes => format!("{} GiB", (bytes as f64 / f64::from(1 << 30) * 10.0).round() / 10.0),
        });
        let balancers =
            (self.load_balancers > 0).then(|| counted(self.load_balancers as usize, "load balancer"));
        f.write_str(&Vec::from_iter(storage.into_iter().chain(balancers)).join(", "))
    }
}

/// Empty for `None`.
pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_never_overstated() {
        let ages = [0, 119, 120, 7199, 47 * 3600, 400 * 86400].map(|seconds| Age(seconds).to_string());
        assert_eq!(ages, ["0s", "119s", "2m", "119m", "47h", "400d"]);
        assert_eq!(Age::between(Timestamp::MAX, Timestamp::now()).0, 0);
    }

    #[test]
    fn a_size_names_only_what_it_has() {
        let size = |storage_bytes, load_balancers| Size { storage_bytes, load_balancers }.to_string();
        assert_eq!([size(0, 0), size(1, 0), size(0, 1)], ["", "1 MiB", "1 load balancer"]);
        assert_eq!([size(1 << 30, 0), size(3 << 29, 2)], ["1 GiB", "1.5 GiB, 2 load balancers"]);
    }
}
