//! What every command is given, and what it returns.

use serde_json::Value;

use crate::{Error, Registry};

/// What every command is given.
pub(super) struct Context {
    pub registry: Registry,
    pub wants_json: bool,
}

/// What a command prints, and how the process exits.
pub(super) struct Answer {
    pub output: Output,
    pub status: Status,
}

pub(super) enum Output {
    Text(String),
    Json(Value),
}

/// The exit status of a command that was given valid input.
#[derive(Clone, Copy)]
pub(super) enum Status {
    Passed = 0,
    /// A check or an expectation broke, or a run was inconclusive.
    Failed = 1,
}

impl Status {
    pub fn passed_if(has_passed: bool) -> Status {
        if has_passed { Status::Passed } else { Status::Failed }
    }
}

impl Context {
    /// Makes the text or the JSON, whichever was asked for.
    pub fn answer(
        &self,
        status: Status,
        text: impl FnOnce() -> String,
        json: impl FnOnce() -> Value,
    ) -> Result<Answer, Error> {
        let output = if self.wants_json { Output::Json(json()) } else { Output::Text(text()) };
        Ok(Answer { output, status })
    }
}
