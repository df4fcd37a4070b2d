//! What kubectl makes of a scalar. It follows YAML 1.1, with Go's syntax for numbers, and no setting of our
//! YAML library does the same.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Number, Value};

use crate::values::quoted;

/// A scalar without quotes or a tag.
pub(super) fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if is_not_finite(text) => return Err(format!("JSON has no number {text}; put it in quotes")),
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

/// A scalar with a tag. `name` is that of `!!name`, and any other tag makes a string.
pub(super) fn tagged(name: Option<&str>, text: &str) -> Result<Value, String> {
    let fits = match name {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => Value::is_i64,
        Some("float") => Value::is_number,
        Some("binary") => {
            let bytes = STANDARD.decode(text.replace(['\r', '\n'], ""));
            return Ok(String::from_utf8_lossy(&bytes.map_err(|_| "a !!binary is written in base64")?).into());
        }
        _ => return Ok(text.into()),
    };
    Some(plain(text)?).filter(fits).ok_or_else(|| format!("{} does not fit its tag", quoted(text)))
}

/// JSON's keys are strings, so `on` becomes `true` and `010` becomes `8`.
pub(super) fn key(value: Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err("a key has to be a string; put it in quotes, or render the template first"),
    }
}

/// kubectl sends `5.0` as `5`.
pub(super) fn from_float(float: f64) -> Option<Number> {
    let is_whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    if is_whole { Some((float as i64).into()) } else { Number::from_f64(float) }
}

fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
}

/// One that is too large for a float, as a commit's hash can be, is a string.
fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|it: char| it.is_ascii_digit() || "+-.".contains(it)) || text.starts_with("._") {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    integer(&text).or_else(|| from_float(text.parse().ok()?))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let prefixed = |(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix));
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)];
    let (digits, radix) = prefixes.into_iter().find_map(prefixed).unwrap_or((unsigned, 10));
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let value = if text.starts_with('-') { -i128::from(size) } else { size.into() };
    i64::try_from(value).map_or_else(|_| from_float(value as f64), |it| Some(it.into()))
}
