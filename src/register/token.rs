//! The secret in a registered path, by which a replica knows its caller for the API server.

use std::{
    fmt,
    time::{Duration, Instant},
};

use ring::rand::{SystemRandom, generate};
use subtle::ConstantTimeEq;

const DIGITS: usize = 32;
/// A call can fail, and so show its URL, although no replica restarts.
const LIFETIME: Duration = Duration::from_hours(1);
/// How long an API server is given to learn of a new token.
const OVERLAP: Duration = Duration::from_secs(10);

/// It has no `Display`, and `Debug` hides it, so that it cannot slip into a log.
#[derive(Clone, Copy)]
pub struct Token(u128);

impl Token {
    fn random() -> Option<Self> {
        Some(Self(u128::from_be_bytes(generate(&SystemRandom::new()).ok()?.expose())))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_token = text.len() == DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u128::from_str_radix(text, 16).ok().filter(|_| is_token).map(Self)
    }

    pub(super) fn expose(self) -> String {
        format!("{:0DIGITS$x}", self.0)
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_be_bytes().ct_eq(&other.0.to_be_bytes()).into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TOKEN")
    }
}

/// A message of the API server, without the tokens that it may quote.
pub(super) fn redact(message: &str) -> String {
    let words = message.split(|letter: char| !letter.is_ascii_hexdigit());
    words.filter(|word| word.len() >= DIGITS).fold(message.into(), |text, word| text.replace(word, "TOKEN"))
}

/// The tokens of one webhook configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tokens {
    pub current: Option<Token>,
    /// An API server may still use these. They are stored, since a replica that has just started never saw them.
    pub retired: Vec<Token>,
}

impl Tokens {
    pub fn accept(&self, token: Token) -> bool {
        self.current.iter().chain(&self.retired).any(|known| *known == token)
    }
}

/// When one replica replaces a configuration's token, and drops the retired ones.
#[derive(Default)]
pub(super) struct Rotation {
    /// The token last seen, and when it is to be replaced.
    seen: Option<(Option<Token>, Instant)>,
    retired_since: Vec<(Token, Instant)>,
}

impl Rotation {
    /// The error of each failed call shows the token, so one from before this replica's start is spent, and
    /// replacing it is of use only once calls succeed: `is_answered`.
    pub fn next(&mut self, stored: &Tokens, is_answered: bool, now: Instant) -> Tokens {
        let expires = match self.seen {
            None => now,
            Some((token, expires)) if token == stored.current => expires,
            Some(_) if !is_answered => now,
            Some(_) => now + LIFETIME,
        };
        self.seen = Some((stored.current, expires));
        let since =
            |token| self.retired_since.iter().find(|(known, _)| *known == token).map_or(now, |it| it.1);
        self.retired_since = stored.retired.iter().map(|&token| (token, since(token))).collect();

        let in_overlap = self.retired_since.iter().filter(|(_, since)| now < *since + OVERLAP);
        let mut next = Tokens { current: stored.current, retired: in_overlap.map(|it| it.0).collect() };
        if (stored.current.is_none() || (is_answered && now >= expires))
            && let Some(fresh) = Token::random()
        {
            next.retired.extend(next.current.replace(fresh));
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_reads_back_and_shows_in_no_message() {
        let token = Token(7);
        assert_eq!(Token::parse(&token.expose()), Some(token));
        assert_eq!([Token::parse("7"), Token::parse(&format!("+{}", &token.expose()[1..]))], [None, None]);
        let message = format!("Post \"https://a.b.svc/mutate/{}?timeout=3s\": {token:?}", token.expose());
        assert_eq!(redact(&message), "Post \"https://a.b.svc/mutate/TOKEN?timeout=3s\": TOKEN");
    }

    #[test]
    fn a_token_is_replaced_once_calls_succeed_after_a_start_and_then_when_it_is_old() {
        let (mut rotation, start, leaked) = (Rotation::default(), Instant::now(), Token(1));
        let mut stored = Tokens { current: Some(leaked), retired: Vec::new() };
        let mut step = |is_answered, after| {
            stored = rotation.next(&stored, is_answered, start + after);
            stored.clone()
        };
        assert_eq!(step(false, Duration::ZERO).current, Some(leaked));
        let replaced = step(true, Duration::ZERO);
        assert!(replaced.current != Some(leaked) && replaced.accept(leaked));
        assert_eq!(step(true, Duration::ZERO), replaced);
        assert_eq!(step(true, OVERLAP), Tokens { current: replaced.current, retired: Vec::new() });
        assert_eq!(step(true, LIFETIME).retired, Vec::from_iter(replaced.current));
    }

    #[test]
    fn a_token_that_was_made_while_calls_failed_is_replaced_too() {
        let (mut rotation, now) = (Rotation::default(), Instant::now());
        let first = rotation.next(&Tokens::default(), false, now);
        assert_eq!(rotation.next(&first, false, now), first);
        assert_eq!(rotation.next(&first, true, now).retired, Vec::from_iter(first.current));
    }
}
