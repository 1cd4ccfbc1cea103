//! What the driver and the workers say that they did. Checks test these claims against the simulator's facts and
//! against each other.

mod reasons;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use reasons::{
    Abort, CheckpointAbortCause, Failure, FetchFailure, FetchProblem, JobOutcome, Locality, Loss, WorkerLossCause,
};
use serde::{Serialize, Serializer};
use wavetank_sim::{Incarnation, Term, Time, stable_hash};

use crate::cluster::Resources;
use crate::ids::{AttemptId, EdgeId, Epoch, JobId, TaskId, VertexId, WorkerId};
use crate::operator::TaskMetrics;
use crate::probe::Probe;
use crate::record::Record;
pub use crate::shuffle_file::ShuffleFile;

// The names of the first release.
pub use self::{AttemptRef as Who, CheckpointAbortCause as Lapse, WorkerLossCause as Silence};

/// An attempt, with its task and its worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct AttemptRef {
    pub task: TaskId,
    pub attempt: AttemptId,
    pub worker: WorkerId,
}

/// What a driver or a worker says that it has done. Checks test claims against the simulator's facts.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, strum::EnumDiscriminants)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[strum_discriminants(name(ClaimKind), derive(PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray))]
#[strum_discriminants(strum(serialize_all = "kebab-case"), non_exhaustive)]
#[non_exhaustive]
#[rustfmt::skip]
pub enum Claim {
    // By the driver.
    JobSubmitted { job: JobId },
    /// Every task has finished, and the sinks commit the job.
    JobCommitting { job: JobId },
    /// The outcome is decided, and on its way to the store.
    JobEnding { job: JobId, outcome: JobOutcome },
    /// The store holds the outcome, which was decided at `decided`. Each new driver says so again.
    JobEnded { job: JobId, outcome: JobOutcome, decided: Time },
    /// The store has confirmed the term, and the driver takes up what it holds.
    TermBegan { term: Term },
    /// A `closing` checkpoint is the last of the regions that take part.
    CheckpointTriggered { job: JobId, checkpoint: u64, closing: bool },
    /// Every task has saved its state, and the checkpoint is on its way to the store.
    CheckpointAcknowledged { job: JobId, checkpoint: u64 },
    CheckpointCompleted { job: JobId, checkpoint: u64, duration: Time },
    CheckpointAborted { job: JobId, checkpoint: u64, cause: CheckpointAbortCause },
    JobStopping { job: JobId },
    /// The job is not a stream, or has a source that is not stoppable. It goes on.
    StopRefused { job: JobId },
    /// `set` counts the vertex's task sets from 0. Spark writes the pair as `stage.attempt`.
    SetSubmitted {
        vertex: VertexId, set: u32, tasks: u32, epoch: Epoch, priority: i32, properties: Arc<BTreeMap<String, String>>,
    },
    /// A fetch failure ended the set. Its running attempts go on as zombies.
    SetAbandoned { vertex: VertexId, set: u32 },
    VertexCompleted { vertex: VertexId },
    TaskLaunched { who: AttemptRef, set: u32, slot: u32, epoch: Epoch, locality: Locality, speculative: bool },
    /// The driver took an attempt's success. `records` are those returned to the driver.
    TaskFinished { who: AttemptRef, #[serde(serialize_with = "count")] records: Option<Arc<[Record]>> },
    /// `counted` against the limits on failures.
    TaskFailed { who: AttemptRef, set: u32, failure: Failure, counted: bool },
    /// An attempt ended whose outcome no longer mattered.
    TaskKilled { who: AttemptRef },
    /// A success came from a set older than its worker's last loss of outputs.
    TaskFenced { who: AttemptRef },
    /// A task that waited for input gave its slot up.
    TaskYielded { who: AttemptRef },
    /// A finished task is to run again.
    TaskReset { task: TaskId },
    /// The task may yield other records than before, so its earlier attempts no longer count.
    TaskRolledBack { task: TaskId },
    /// A result task's records were taken back.
    ResultRevoked { task: TaskId },
    RecoveryScheduled { job: JobId, delay: Time },
    OutputRegistered { who: AttemptRef, incarnation: Incarnation, epoch: Epoch, file: ShuffleFile },
    OutputLost { who: AttemptRef, cause: Loss },
    /// All outputs of an incarnation count as lost, and sets up to this epoch may register none there.
    OutputsDisowned { worker: WorkerId, incarnation: Incarnation, epoch: Epoch, cause: Loss },
    EpochRaised { epoch: Epoch },
    /// The autoscaler has asked for the worker.
    WorkerRequested { worker: WorkerId },
    WorkerAdded { worker: WorkerId, incarnation: Incarnation },
    WorkerDraining { worker: WorkerId },
    WorkerLost { worker: WorkerId, incarnation: Incarnation, cause: WorkerLossCause },
    /// Without a vertex, every job avoids the worker.
    WorkerExcluded { worker: WorkerId, vertex: Option<VertexId> },
    CommitGranted { who: AttemptRef },
    CommitDenied { who: AttemptRef },
    SplitAssigned { who: AttemptRef, split: u32, local: bool },

    // By a worker.
    /// `work` is what the attempt would take by itself on this worker.
    TaskStarted { who: AttemptRef, slot: u32, epoch: Epoch, grant: Resources, work: Time },
    /// The attempt knows which attempts it reads on this edge.
    InputLocated { who: AttemptRef, edge: EdgeId, origins: Origins },
    BlocksRead { who: AttemptRef, edge: EdgeId, #[serde(serialize_with = "length")] blocks: Vec<BlockRead> },
    FetchFailed { who: AttemptRef, failure: FetchFailure },
    /// The attempt's pipelined partitions have their first data.
    PipeOpened { who: AttemptRef },
    /// The write has begun.
    ShuffleWrite { who: AttemptRef, file: ShuffleFile, bytes: u64 },
    /// The write is whole and durable.
    ShuffleCommitted { who: AttemptRef, #[serde(serialize_with = "length")] blocks: Vec<BlockWritten> },
    WriteReverted { who: AttemptRef, file: ShuffleFile },
    CommitRequested { who: AttemptRef },
    CommitStarted { who: AttemptRef },
    TaskCommitted { who: AttemptRef },
    /// Checkpoint 0 is the start of the job, or the savepoint that it resumes. The task goes on after `loading`.
    StateRestored { who: AttemptRef, checkpoint: u64, bytes: u64, loading: Time },
    /// A source of a stream has emitted the records `from..to` of this part.
    RecordsRead { who: AttemptRef, part: u32, from: u64, to: u64 },
    /// Records of a stream have reached a vertex with a sink, `latency` after the first of them was due at its source.
    RecordsArrived { who: AttemptRef, records: u64, latency: Time },
    /// The first barrier of a checkpoint has come in.
    AlignmentStarted { who: AttemptRef, checkpoint: u64 },
    SnapshotTaken { who: AttemptRef, checkpoint: u64 },
    StateSaved { who: AttemptRef, checkpoint: u64, bytes: u64 },
    NoticeReceived { who: AttemptRef, checkpoint: u64 },
    /// The task of a stream has passed on its last record, and waits for a checkpoint to cover it.
    TaskDrained { who: AttemptRef },
    /// The worker obeys the driver of this term from now on.
    DriverFollowed { term: Term },
    /// With how many completion callbacks it ran, and whether it gave shuffle writers back.
    TaskEnded { who: AttemptRef, failure: Option<Failure>, callbacks: u32, released_writers: bool, metrics: Box<TaskMetrics> },

    // By either.
    Probe { probe: Probe },
}

impl From<Probe> for Claim {
    fn from(probe: Probe) -> Claim {
        Claim::Probe { probe }
    }
}

impl Claim {
    /// The attempt that the claim is about.
    pub fn who(&self) -> Option<AttemptRef> {
        use Claim::*;
        match self {
            TaskLaunched { who, .. }
            | TaskFinished { who, .. }
            | TaskFailed { who, .. }
            | TaskKilled { who }
            | TaskFenced { who }
            | TaskYielded { who }
            | OutputRegistered { who, .. }
            | OutputLost { who, .. }
            | CommitGranted { who }
            | CommitDenied { who }
            | SplitAssigned { who, .. }
            | TaskStarted { who, .. }
            | InputLocated { who, .. }
            | BlocksRead { who, .. }
            | FetchFailed { who, .. }
            | PipeOpened { who }
            | ShuffleWrite { who, .. }
            | ShuffleCommitted { who, .. }
            | WriteReverted { who, .. }
            | CommitRequested { who }
            | CommitStarted { who }
            | TaskCommitted { who }
            | StateRestored { who, .. }
            | RecordsRead { who, .. }
            | RecordsArrived { who, .. }
            | AlignmentStarted { who, .. }
            | SnapshotTaken { who, .. }
            | StateSaved { who, .. }
            | NoticeReceived { who, .. }
            | TaskDrained { who }
            | TaskEnded { who, .. } => Some(*who),
            _ => None,
        }
    }
}

/// A shuffle block as its writer made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BlockWritten {
    pub edge: EdgeId,
    pub consumer: TaskId,
    /// A hash of the block's bytes.
    pub fingerprint: u64,
}

/// A shuffle block as its reader accepted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BlockRead {
    /// The attempt whose output the driver had registered.
    pub output: AttemptId,
    /// The attempt that wrote the bytes. It differs if `output` adopted an existing file.
    pub origin: AttemptId,
    pub fingerprint: u64,
}

/// The attempts whose records a consumer reads. Thousands of consumers share one list, so it is hashed once.
#[derive(Clone, Debug, PartialEq)]
pub struct Origins {
    pub attempts: Arc<[AttemptId]>,
    hash: u64,
}

impl FromIterator<AttemptId> for Origins {
    fn from_iter<I: IntoIterator<Item = AttemptId>>(attempts: I) -> Origins {
        let attempts: Arc<[AttemptId]> = attempts.into_iter().collect();
        Origins { hash: stable_hash(&attempts), attempts }
    }
}

impl Hash for Origins {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.hash);
    }
}

impl Serialize for Origins {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        length(&self.attempts, serializer)
    }
}

fn length<T, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    items.len().serialize(serializer)
}

fn count<S: Serializer>(records: &Option<Arc<[Record]>>, serializer: S) -> Result<S::Ok, S::Error> {
    records.as_ref().map(|records| records.len()).serialize(serializer)
}
