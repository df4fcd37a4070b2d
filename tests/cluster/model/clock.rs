//! The one clock of the test, the API server and the replicas.

use jiff::Timestamp;

/// Seconds since 1970.
pub type Time = f64;

pub const NEVER: Time = f64::INFINITY;

#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub from: Time,
    pub until: Time,
}

impl Span {
    pub fn contains(self, other: Span) -> bool {
        self.from <= other.from && other.until <= self.until
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.from <= other.until && other.from <= self.until
    }
}

pub fn now() -> Time {
    Timestamp::now().as_duration().as_secs_f64()
}

pub fn parse(text: &str) -> Time {
    text.parse::<Timestamp>().unwrap().as_duration().as_secs_f64()
}

pub fn spell(time: Time) -> String {
    Timestamp::from_second(time as i64).unwrap().to_string()
}
