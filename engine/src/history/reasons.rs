//! Why things ended as they did.

use serde::{Deserialize, Serialize};
use wavetank_sim::{DiskError, StoreError};

use crate::cluster::Resources;
use crate::ids::{AttemptId, TaskId, VertexId, WorkerId};
use crate::operator::TaskError;

/// Why an attempt did not succeed.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Failure {
    /// An operator, a sink or a completion callback returned an error.
    UserError {
        message: TaskError,
    },
    Injected,
    Disk {
        error: DiskError,
    },
    Store {
        error: StoreError,
    },
    Fetch(FetchFailure),
    CommitDenied,
    WorkerLost,
    Killed,
}

impl From<TaskError> for Failure {
    fn from(message: TaskError) -> Failure {
        Failure::UserError { message }
    }
}

/// An input that an attempt could not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FetchFailure {
    pub producer: TaskId,
    /// The attempt that was to be read, and its worker. Unknown if the driver had no output to name.
    pub output: Option<AttemptId>,
    pub server: Option<WorkerId>,
    pub problem: FetchProblem,
}

/// Why an input could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum FetchProblem {
    Unregistered,
    Unreachable,
    Missing,
    Corrupt,
    /// The channel of a pipelined exchange broke.
    Disconnected,
}

/// Why the driver no longer counts on an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    WorkerLost,
    /// Its worker left after giving notice.
    Decommissioned,
    FetchFailed,
    /// It was told so from outside.
    Declared,
    /// The task is to run again.
    Reset,
    Released,
}

/// How the driver came to give a worker up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WorkerLossCause {
    Disconnected,
    TimedOut,
    /// A later incarnation registered.
    Replaced,
    /// The driver sent it away, since it was idle.
    Retired,
}

/// How near an attempt runs to its input, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Locality {
    Worker,
    Host,
    NoPreference,
    Rack,
    Any,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum JobOutcome {
    Succeeded,
    Failed(Abort),
    Cancelled,
    /// It ended with a savepoint, and all that the savepoint covers is committed.
    Stopped,
}

/// Why a job failed.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Abort {
    TaskFailures {
        task: TaskId,
        failures: u32,
        last: Failure,
    },
    StageAttempts {
        vertex: VertexId,
        sets: u32,
    },
    /// The restart strategy allows no more.
    Restarts {
        task: TaskId,
        last: Failure,
    },
    /// The region of `task` needs `needs` slots, the largest of them with `resources`. The cluster `has` slots, and
    /// no worker has more than `room`.
    CannotFit {
        task: TaskId,
        needs: u32,
        resources: Resources,
        has: u32,
        room: Resources,
    },
    ExcludedEverywhere {
        task: TaskId,
    },
    /// The task's records are out, and it would now yield others.
    IrreversibleOutput {
        task: TaskId,
    },
    CommitterLost {
        task: TaskId,
    },
    JobCommit {
        message: TaskError,
    },
    /// The job that it was to resume did not end with a savepoint.
    NoSavepoint,
    /// The savepoint holds state of this vertex that no part of the job has an id for.
    UnmatchedState {
        vertex: VertexId,
        id: String,
    },
    /// The old driver had let the vertex's sink publish, and the new one cannot tell how to go on from there.
    DriverLost {
        vertex: VertexId,
    },
    /// The job has done its work, but stands for one that failed.
    CutShort,
}

/// Why a checkpoint will not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CheckpointAbortCause {
    TimedOut,
    /// A task of the job failed or was killed.
    TaskEnded,
    /// A later checkpoint takes its place.
    Subsumed,
}
