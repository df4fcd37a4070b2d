//! Sizes of storage.

use crate::{
    cli::scan::Size,
    object::{Object, Text},
};

/// What a volume has, or else what a claim asks for.
pub(super) fn storage(object: &Object) -> Option<Size> {
    let paths: [&[&str]; 3] = [
        &["status", "capacity", "storage"],
        &["spec", "capacity", "storage"],
        &["spec", "resources", "requests", "storage"],
    ];
    let storage_bytes = paths.iter().find_map(|path| bytes(&object.get::<Text, _>(path)?))?;
    Some(Size { storage_bytes, ..Size::default() })
}

fn bytes(quantity: &str) -> Option<u64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let factor = match quantity.as_bytes()[number.len()..] {
        [] => 1.0,
        [b'm'] => 1e-3,
        [prefix, ref binary @ ..] => {
            let power = b"KMGTPE".iter().position(|it| *it == prefix.to_ascii_uppercase())? as i32 + 1;
            if binary.is_empty() { 1000_f64 } else { 1024_f64 }.powi(power)
        }
    };
    Some((number.parse::<f64>().ok()? * factor).round() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_in_every_form_that_the_api_server_writes() {
        let read = ["10Gi", "1536Mi", "5G", "2k", "12e6", "1024", "1288490188800m", "x"].map(bytes);
        let expected = [10 << 30, 1536 << 20, 5_000_000_000, 2000, 12_000_000, 1024, 1_288_490_189];
        assert_eq!(read[..7], expected.map(Some));
        assert_eq!(read[7], None);
    }
}
