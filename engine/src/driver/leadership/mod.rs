//! Which driver leads, and what it leaves in the store for the next one.

mod journal;
mod term;

pub use journal::{CompletedCheckpoint, Entry, JobStatus, Journal, StateHandle};
pub use term::{LAST_TERM, Leadership};
