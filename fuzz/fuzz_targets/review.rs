//! Any body is refused or answered, and an answer's patch applies.
#![no_main]

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use ownerstamp::{
    admission::{Endpoint, Reviewer},
    policy::Policy,
};
use serde_json::Value;
use tokio::{runtime, sync::watch};

thread_local! {
    static RUNTIME: runtime::Runtime = runtime::Builder::new_current_thread().enable_time().build().unwrap();
    static REVIEWER: Reviewer = {
        let policy = Policy::parse("seed", include_bytes!("../seeds/policy/full.yaml")).unwrap();
        Reviewer::new(watch::channel(Arc::new(policy)).1, Arc::default(), None, Arc::default())
    };
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for endpoint in [Endpoint::Mutate, Endpoint::Validate, Endpoint::LastCheck] {
        let timeout = Duration::from_secs(10);
        let answer = REVIEWER
            .with(|reviewer| RUNTIME.with(|it| it.block_on(reviewer.review(endpoint, body, timeout))));
        let Ok(answer) = answer else { return };
        let answer: Value = serde_json::from_slice(&answer).unwrap();
        let Some(patch) = answer["response"]["patch"].as_str() else { continue };
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        let Ok(mut review) = serde_json::from_slice::<Value>(body) else { return };
        // serde reads a struct from an array too, which no API server sends.
        if let Some(object) = review.pointer_mut("/request/object").filter(|it| !it["metadata"].is_array()) {
            json_patch::patch(object, &patch).unwrap();
        }
    }
});
