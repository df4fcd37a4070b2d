//! What the API server answered, and assertions on it.

use serde_json::Value;

#[derive(Debug)]
pub struct Reply {
    pub request: String,
    pub status: u16,
    pub warnings: Vec<String>,
    pub body: String,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    #[track_caller]
    pub fn accepted(&self) -> Value {
        assert!(self.is_success(), "{} got {}: {}", self.request, self.status, self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Accepted with no warning of ours.
    #[track_caller]
    pub fn quiet(&self) -> Value {
        let object = self.accepted();
        assert!(self.our_warnings().next().is_none(), "{} warned: {:#?}", self.request, self.warnings);
        object
    }

    /// Accepted with a warning of ours that holds all of `words`.
    #[track_caller]
    pub fn warned(&self, words: &[&str]) -> Value {
        let object = self.accepted();
        let found = self.our_warnings().any(|warning| words.iter().all(|word| warning.contains(word)));
        assert!(found, "{} gave no warning with {words:?}: {:#?}", self.request, self.warnings);
        object
    }

    /// Denied by ownerstamp in a message, which is returned, that holds all of `words`.
    #[track_caller]
    pub fn denied(&self, words: &[&str]) -> String {
        assert!(!self.is_success(), "{} was accepted, with warnings {:#?}", self.request, self.warnings);
        let message = self.message();
        let found = ["ownerstamp: "].iter().chain(words).all(|word| message.contains(word));
        assert!(found, "{} was refused without {words:?}: {message}", self.request);
        message
    }

    /// The message of a failure.
    pub fn message(&self) -> String {
        let status: Value = serde_json::from_str(&self.body).unwrap_or_default();
        status["message"].as_str().unwrap_or(&self.body).into()
    }

    pub fn our_warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().filter(|warning| warning.starts_with("ownerstamp: "))
    }
}
