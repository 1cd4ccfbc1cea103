//! What is known about failures so far, and what must run again because of them. [`dag`](super::dag) acts on it.

mod failure_counts;
mod pending;
mod planner;
mod restarts;

pub use failure_counts::FailureCounts;
pub use pending::Recoveries;
pub use planner::{Plan, Planner};
