//! `wavetank list` and `wavetank show`

use serde_json::{Value, json};

use super::context::{Answer, Context, Status};
use crate::Error;
use crate::library::{BUNDLED, find};

pub(super) fn list(context: &Context) -> Result<Answer, Error> {
    let text = || BUNDLED.iter().map(|bundled| format!("{:<22}{}\n", bundled.name, bundled.summary())).collect();
    let entries = BUNDLED.iter().map(|bundled| json!({ "name": bundled.name, "summary": bundled.summary() }));
    context.answer(Status::Passed, text, || json!({ "scenarios": entries.collect::<Value>() }))
}

pub(super) fn show(name: &str, context: &Context) -> Result<Answer, Error> {
    let bundled = find(name)?;
    context.answer(Status::Passed, || bundled.text.into(), || json!({ "name": bundled.name, "text": bundled.text }))
}
