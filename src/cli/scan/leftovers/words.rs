//! The words in JSON that could be names. It works on the text, as it passes over most of a cluster and a
//! custom resource can be nested deeper than a parser goes.

/// Each string value, still escaped, that stands at any depth below a key that `counts`.
pub(super) fn values_below<'a>(json: &'a str, counts: impl Fn(&str) -> bool, mut found: impl FnMut(&'a str)) {
    let bytes = json.as_bytes();
    // `inside` is the depth of the map that has the counting key.
    let (mut at, mut depth, mut inside) = (0, 0_usize, None);
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' => depth += 1,
            b'}' => {
                inside = inside.filter(|of_key| *of_key < depth);
                depth = depth.saturating_sub(1);
            }
            b'"' => {
                let start = at;
                while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'"') {
                    at += if *byte == b'\\' { 2 } else { 1 };
                }
                let (Some(text), Some(rest)) = (json.get(start..at), json.get(at + 1..)) else { return };
                at += 1;
                if rest.trim_ascii_start().starts_with(':') {
                    inside =
                        inside.filter(|of_key| *of_key < depth).or_else(|| counts(text).then_some(depth));
                } else if inside.is_some() {
                    found(text);
                }
            }
            _ => {}
        }
    }
}

/// The runs of characters that names are made of. A backslash starts one of JSON's escapes.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_of_a_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let rest = bytes.get(at..).filter(|rest| !rest.is_empty())?;
            let length = rest.iter().take_while(is_of_a_word).count();
            let start = at;
            at += match rest {
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => length.max(1),
            };
            if length > 0 {
                return Some(text[start..at].trim_matches(['-', '.']));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_below_a_counting_key_are_found() {
        let json = r#"{"a":"no","args":["x",{"k":"y\"}"}],"b":"no","c":[{"args":"z"},"no"],"d":{"args":1},"e":"no"}"#;
        let mut found = Vec::new();
        values_below(json, |key| key == "args", |text| found.push(text));
        assert_eq!(found, ["x", r#"y\"}"#, "z"]);
    }

    #[test]
    fn a_name_is_found_between_escapes_and_punctuation() {
        let found = Vec::from_iter(words(r"--tls=shop/web.tls\ndb\u003ckey\u003e é see last. A_b\"));
        assert_eq!(found, ["tls", "shop", "web.tls", "db", "key", "see", "last", "A_b"]);
    }
}
