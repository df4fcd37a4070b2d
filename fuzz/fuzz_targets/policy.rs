//! Any file is refused in one line, or gives a policy that can be registered.
#![no_main]

use ownerstamp::{kinds::Catalog, policy::Policy, register, settings::Settings};

libfuzzer_sys::fuzz_target!(|file: &[u8]| match Policy::parse("policy.yaml", file) {
    Ok(policy) => drop(register::wanted(&policy, &Catalog::offline([]), &Settings::default())),
    Err(error) => assert!(!error.to_string().contains(char::is_control)),
});
