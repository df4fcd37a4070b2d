//! How long an owner must stay gone.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::{Invalid, deserialize_from_str};

const DAY: u32 = 24 * 3600;
const LONGEST: SignedDuration = SignedDuration::from_hours(365 * 24);

/// A delay in whole seconds, of at most a year.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delay(pub u32);

deserialize_from_str!(Delay);

impl FromStr for Delay {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text == "0" {
            return Ok(Self(0));
        }
        let text_in_lower_case = text.to_ascii_lowercase();
        if text.ends_with('M') {
            return Err(Invalid::new("M could mean minutes or months; write m for minutes"));
        }
        let duration = (text_in_lower_case.parse::<Span>())
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| Invalid::new("it is not a number with a unit (s, m, h or d), such as 10m"))?;
        if duration.is_negative() || duration > LONGEST {
            return Err(Invalid::new("it is not between 0s and 365d"));
        }
        // Rounding up errs on the side of keeping.
        Ok(Self(duration.as_secs_f64().ceil() as u32))
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("0s"),
            seconds if seconds % DAY == 0 && seconds >= 7 * DAY => write!(f, "{}d", seconds / DAY),
            seconds if seconds % 3600 == 0 => write!(f, "{}h", seconds / 3600),
            seconds if seconds % 60 == 0 => write!(f, "{}m", seconds / 60),
            seconds => write!(f, "{seconds}s"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_read_as_people_type_them() {
        let cases = [("0s", 0), ("0", 0), (" 10m ", 600), ("1h30m", 5400), ("2H", 7200), ("1d", 86400)];
        for (text, seconds) in cases.into_iter().chain([("1ms", 1), ("1.5h", 5400)]) {
            assert_eq!(text.parse(), Ok(Delay(seconds)), "{text}");
        }
    }

    #[test]
    fn a_doubtful_delay_is_never_read_as_zero() {
        for text in ["", "10", "1M", "-5m", "5m ago", "soon", "366d", "1mo"] {
            assert!(text.parse::<Delay>().is_err(), "{text}");
        }
    }
}
