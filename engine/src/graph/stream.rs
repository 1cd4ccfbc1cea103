//! What makes a job a stream: checkpoints, and the ids by which a later job finds the state in them.

use wavetank_sim::Time;

use crate::ids::JobId;

/// How a streaming job takes checkpoints, and where it starts from.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Streaming {
    /// Without it the job takes a checkpoint only at its end.
    pub interval: Option<Time>,
    pub timeout: Time,
    /// From the end of one checkpoint to the start of the next.
    pub min_pause: Time,
    pub max_concurrent: u32,
    /// How long a task stands still to take its snapshot, and to restore one.
    pub snapshot_time: Time,
    pub restore_time: Time,
    /// The job whose savepoint this one starts from.
    pub resumes: Option<JobId>,
    pub allows_unmatched_state: bool,
}

/// What may have state in a vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Source,
    /// By its place in the vertex's chain.
    Operator(usize),
}

/// The name of a holder's state in a savepoint.
#[derive(Clone, Debug, PartialEq)]
pub struct StateId {
    pub holder: Holder,
    pub id: String,
    /// Ids under which an earlier job may have saved the state. They are tried first.
    pub alternatives: Vec<String>,
}
