//! `wavetank schema` and `wavetank completions`

use clap_complete::Shell;
use serde_json::json;

use super::context::{Answer, Context, Status};
use crate::{Error, Scenario};

pub(super) fn schema(context: &Context) -> Result<Answer, Error> {
    context.answer(Status::Passed, || format!("{:#}\n", Scenario::schema()), Scenario::schema)
}

pub(super) fn completions(shell: Shell, mut command: clap::Command, context: &Context) -> Result<Answer, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "wavetank", &mut script);
    let script = String::from_utf8_lossy(&script);
    context.answer(Status::Passed, || script.to_string(), || json!({ "shell": shell.to_string(), "script": script }))
}
