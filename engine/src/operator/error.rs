//! The error that operators, sinks and callbacks return.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::record::Record;

/// Why user code gave up. It fails the attempt. Any [`std::error::Error`] converts into it, so `?` works.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskError(Arc<str>);

impl TaskError {
    pub fn new(message: impl AsRef<str>) -> TaskError {
        TaskError(message.as_ref().into())
    }
}

impl<E: std::error::Error> From<E> for TaskError {
    fn from(error: E) -> TaskError {
        TaskError::new(error.to_string())
    }
}

impl std::fmt::Display for TaskError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// For state that was saved by another kind of operator.
pub(super) fn foreign_state(record: &Record) -> TaskError {
    TaskError::new(format!("the saved state {record} is not of this operator's kind"))
}
