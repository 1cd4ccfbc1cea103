//! What keeps a run from passing.

/// A check that was broken, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    pub check: &'static str,
    pub message: String,
    /// Where in the history the check broke, unless that showed only at the end.
    pub event: Option<u64>,
}

impl Violation {
    pub(crate) const INCONCLUSIVE: &str = "inconclusive";
    pub(crate) const DETERMINISM: &str = "determinism";

    pub(crate) fn at_end(check: &'static str, message: impl Into<String>) -> Violation {
        Violation { check, message: message.into(), event: None }
    }
}
