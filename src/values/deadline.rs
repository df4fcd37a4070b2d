//! When an object expires: after a time without a deploy, or at a fixed time.

use std::str::FromStr;

use jiff::{
    RoundMode, Timestamp, TimestampRound, Unit,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use super::{Delay, Invalid, deserialize_from_str};

/// The value of `delete-after`, `deleteAfter` and `finishedJobTtl`. `None` is `never`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetime(pub Option<Delay>);

/// The value of `delete-at`, in whole seconds. `None` is `never`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deadline(pub Option<Timestamp>);

deserialize_from_str!(Lifetime);

pub fn is_never(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("never")
}

impl FromStr for Lifetime {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let cause = match text.parse() {
            _ if is_never(text) => return Ok(Self(None)),
            Ok(Delay(0)) => "zero would delete it at once".into(),
            Ok(delay) => return Ok(Self(Some(delay))),
            Err(_) if text.parse::<Deadline>().is_ok() => "a date belongs in ownerstamp.io/delete-at".into(),
            Err(Invalid(cause)) => cause,
        };
        Err(Invalid(format!("{cause}; to switch it off, write \"never\"")))
    }
}

impl FromStr for Deadline {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if is_never(text) {
            return Ok(Self(None));
        }
        let time = if text.len() == "2027-02-01".len() {
            let end = |day: Date| day.tomorrow()?.to_zoned(TimeZone::UTC);
            text.parse().and_then(end).map(|end| end.timestamp())
        } else {
            let up = TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil);
            text.parse().and_then(|time: Timestamp| time.round(up))
        };
        time.map(|time| Self(Some(time))).map_err(|_| match text.parse::<DateTime>() {
            Ok(_) if text.contains(':') => {
                Invalid::new("it has no time zone; add Z, or an offset such as +01:00")
            }
            _ if text.parse::<Delay>().is_ok() => {
                Invalid::new("a duration belongs in ownerstamp.io/delete-after")
            }
            _ => Invalid::new("it is not a date that exists, a time with its zone, or never"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifetime_is_never_or_above_zero() {
        assert_eq!(" 72H\r\n".parse(), Ok(Lifetime(Some(Delay(259_200)))));
        assert_eq!("Never ".parse(), Ok(Lifetime(None)));
        for text in ["", "forever", "-5m", "0s", "0", "1M", "30", "366d", "2027-02-01"] {
            assert!(text.parse::<Lifetime>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_deadline_is_a_time_with_its_zone_or_the_end_of_a_day() {
        let read = |text: &str| text.parse::<Deadline>().map(|time| time.0.unwrap().to_string());
        for text in
            ["2027-02-01", "2027-02-02t00:00:00z", " 2027-02-02 01:00+01:00\n", "2027-02-01T23:59:59.1Z"]
        {
            assert_eq!(read(text).as_deref(), Ok("2027-02-02T00:00:00Z"), "{text}");
        }
        assert!(read("2027-02-01T18:00:00").unwrap_err().0.contains("no time zone"));
        for text in
            ["", "2027-02-30", "2027-02-30T18:00:00Z", "01/02/2027", "72h", "1801504800", "2027020118"]
        {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
