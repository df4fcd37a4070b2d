//! A record that is accepted survives being stored.
#![no_main]

use ownerstamp::decide::Record;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(record) = Record::parse(text) {
        assert_eq!(Record::parse(&record.to_text()), Some(record));
    }
});
