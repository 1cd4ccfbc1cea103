//! What the reader of each format returns.

use super::recording::Recording;
use crate::spec::{Notes, Scenario};

pub(super) struct Translation {
    /// What the file was, such as `a Spark 3.5.1 event log`.
    pub source: String,
    pub scenario: Scenario,
    pub notes: Notes,
    pub recording: Option<Recording>,
}
