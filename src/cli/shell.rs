//! Commands for the user to paste.

use std::borrow::Cow;

use super::terminal::safe;

#[derive(Default)]
pub struct Shell {
    /// The flags that choose the cluster, each after a space.
    connection: String,
}

impl Shell {
    pub fn new<'a>(flags: impl Iterator<Item = (&'a str, &'a String)>) -> Self {
        Self { connection: flags.map(|(flag, value)| format!(" --{flag} {}", quote(value))).collect() }
    }

    pub fn kubectl(&self, words: &[impl AsRef<str>], namespace: Option<&str>) -> String {
        self.command("kubectl", words, namespace)
    }

    pub fn ownerstamp(&self, words: &[impl AsRef<str>], namespace: Option<&str>) -> String {
        self.command(super::program(), words, namespace)
    }

    fn command(&self, program: &str, words: &[impl AsRef<str>], namespace: Option<&str>) -> String {
        let place = namespace.into_iter().flat_map(|name| ["-n", name]);
        let words: String =
            words.iter().map(AsRef::as_ref).chain(place).map(|word| format!(" {}", quote(word))).collect();
        format!("{program}{words}{}", self.connection)
    }
}

fn quote(word: &str) -> Cow<'_, str> {
    match shlex::try_quote(word) {
        Ok(quoted) if safe(word) == word => quoted,
        // Only this form spells a control character without sending it to the terminal.
        _ => format!("$'{}'", word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>()).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_each_word_back_as_it_was() {
        let words = ["role/a b", "$(exit 1)", "`x`;'\"\\!", "*", "~", "a\nb\x1b", "é\u{202e}", "{a,b}", ""];
        let command = Shell::default().command(r"printf '%s\0'", &words, None);
        assert_eq!(safe(&command), command);
        let echoed = std::process::Command::new("bash").args(["-c", &command]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(echoed).unwrap().split_terminator('\0').collect::<Vec<_>>(), words);
    }
}
