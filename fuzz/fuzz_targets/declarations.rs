//! A declaration that is accepted means the same once it is written out again.
#![no_main]

use ownerstamp::values::{Delay, DeleteWith, LabelValue};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(with) = text.parse::<DeleteWith>() {
        assert_eq!(with.to_string().parse(), Ok(with));
    }
    if let Ok(delay) = text.parse::<Delay>() {
        assert_eq!(delay.to_string().parse(), Ok(delay));
    }
    let label = LabelValue::from_any(text);
    assert_eq!(label.as_str().parse(), Ok(label));
});
