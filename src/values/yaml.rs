//! The YAML reader's errors, in a user's words.

use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

const NO_BREAK_SPACE: char = '\u{a0}';

/// The line of `text` to look at, and what is wrong there.
pub fn yaml_fault(error: &Error, text: &str) -> (Option<usize>, String) {
    let line = error.location().map(|place| place.line() as usize);
    if let Some((line, cause)) = false_space_near(text, line.unwrap_or(0)) {
        return (Some(line), cause);
    }
    let mut cause = error;
    while let Error::AliasError { error, .. } = cause {
        cause = error;
    }
    let message = (UserMessageFormatter.format_message(cause))
        .replace("sequence start", "a list, such as [a, b]")
        .replace("mapping start", "keys with values, such as {a: b}");
    (line, message.replace(char::is_control, " "))
}

/// The reader notices a no-break space only by its effect, on that line or the next.
pub fn false_space_near(text: &str, line: usize) -> Option<(usize, String)> {
    let mut suspects = text.lines().enumerate().take(line).skip(line.saturating_sub(2));
    let (index, _) = suspects.find(|(_, line)| has_false_space(line))?;
    Some((index + 1, "this line has a no-break space; type an ordinary one".into()))
}

/// Text that was copied from a web page has no-break spaces in its indentation, or after its keys.
fn has_false_space(line: &str) -> bool {
    let content = line.trim_start_matches([' ', '-']);
    let after_key =
        content.split_once(':').filter(|_| !content.starts_with('#')).map_or("", |(_, rest)| rest);
    content.starts_with(NO_BREAK_SPACE) || after_key.starts_with(NO_BREAK_SPACE)
}
