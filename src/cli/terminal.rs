//! Output that is safe on a terminal, whatever the names and messages in it hold.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, BufWriter, Write},
};

pub fn stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// One line on standard error. With that closed there is nobody left to tell.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "ownerstamp: {}", safe(&message.to_string()));
}

/// Characters that move the cursor, end a line or turn the direction of writing.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with such characters written as escapes.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |it: char| if is_unsafe(it) { it.escape_default().to_string() } else { it.to_string() };
    text.chars().map(escape).collect()
}

/// `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_ends_are_shown_and_not_obeyed() {
        assert_eq!(safe("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }
}
