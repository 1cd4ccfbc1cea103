//! How records get out: one attempt of each result task commits them, and then the driver commits the job.

mod coordinator;
mod job_committer;

pub use coordinator::{CommitCoordinator, Requester};
pub use job_committer::{JobCommitter, check_safe_to_rerun};
