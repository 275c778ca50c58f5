//! Replays recorded cases of the Python references, and compares our answers with theirs.

#[cfg(feature = "s3")]
pub mod seaweed;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The committed vectors, or the live ones that `cargo xtask parity` names.
pub fn vectors() -> PathBuf {
    std::env::var_os("KINDLING_VECTORS").map_or_else(|| "vectors".into(), Into::into)
}

#[derive(serde::Deserialize)]
struct Case<I> {
    input: I,
    expected: Value,
}

/// Panics unless `ours` gives the expected JSON for each case of `suite`.
///
/// Floats may differ by `tolerance`, relative to 1 or to the expected value; nothing else may.
pub fn replay<I: DeserializeOwned>(suite: &str, tolerance: f64, ours: impl Fn(I) -> Value) {
    let json =
        std::fs::read(vectors().join(suite).with_extension("json")).expect("the suite has vectors");
    let cases: Vec<Case<I>> =
        serde_json::from_slice(&json).expect("the vectors have this suite's form");
    assert!(!cases.is_empty(), "{suite} has no cases");
    for (index, Case { input, expected }) in cases.into_iter().enumerate() {
        if let Some(difference) = difference(&ours(input), &expected, tolerance) {
            panic!("{suite}, case {index}, differs from the reference at {difference}");
        }
    }
}

fn difference(ours: &Value, theirs: &Value, tolerance: f64) -> Option<String> {
    let within = |key: &dyn std::fmt::Display, ours, theirs| {
        difference(ours, theirs, tolerance).map(|rest| format!("/{key}{rest}"))
    };
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => ours
            .iter()
            .zip(theirs)
            .enumerate()
            .find_map(|(index, (ours, theirs))| within(&index, ours, theirs)),
        (Value::Object(ours), Value::Object(theirs))
            if ours.len() == theirs.len() && ours.keys().all(|key| theirs.contains_key(key)) =>
        {
            ours.iter().find_map(|(key, ours)| within(key, ours, &theirs[key]))
        }
        _ => {
            let is_close = |(ours, theirs): (f64, f64)| {
                (ours - theirs).abs() <= tolerance * theirs.abs().max(1.0)
            };
            let agree = if theirs.is_f64() {
                ours.as_f64().zip(theirs.as_f64()).is_some_and(is_close)
            } else {
                ours == theirs
            };
            (!agree).then(|| format!(": ours is {ours}, theirs {theirs}"))
        }
    }
}

#[test]
fn only_floats_have_a_tolerance() {
    use serde_json::json;
    let theirs = json!({"a": [1.0, 100]});
    assert_eq!(difference(&json!({"a": [1.05, 100]}), &theirs, 0.1), None);
    for wrong in [
        json!({"a": [1.2, 100]}),
        json!({"a": [1.0, 101]}),
        json!({"a": [null, 100]}),
        json!({"a": [1.0]}),
        json!({"b": [1.0, 100]}),
    ] {
        assert!(difference(&wrong, &theirs, 0.1).is_some(), "{wrong}");
    }
}
