//! Events, and the views that are made from them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::{IntoDiscriminant, VariantArray};
use wavetank::cluster::Resources;
use wavetank::format::FaultKind;
use wavetank::history::{
    Abort, BlockRead, BlockWritten, Claim, ClaimKind, Failure, FetchFailure, FetchProblem, JobOutcome, Lapse, Locality,
    Loss, Origins, ShuffleFile, Silence, Who,
};
use wavetank::ids::{AttemptId, EdgeId, Epoch, JobId, TaskId, VertexId, WorkerId};
use wavetank::operator::{TaskError, TaskMetrics};
use wavetank::sim::{DiskError, Entry, Fact, Incarnation, NodeId, StoreError, Term};
use wavetank::story::{Line, Role, Story};
use wavetank::timeline::{Attempt, CriticalPath, Fate, Leg, Spent, Timeline};
use wavetank::{Chronicle, Event, Model, Probe, Record, Run, Scenario, Setup, Strike, Subject, Time, Turn, What};

use super::{AutoTraits, Released};

traits!(Probe: Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize + AutoTraits);
all_fields!(Probe { 0: Cow<'static, str> });
impl Released<Probe> {
    const BUILT_IN: &'static [Probe] = Probe::BUILT_IN;
}

traits!(Abort: Clone + Debug + PartialEq + Hash + DeserializeOwned + Serialize + AutoTraits);
variants!(Abort {
    TaskFailures { task: TaskId, failures: u32, last: Failure },
    StageAttempts { vertex: VertexId, sets: u32 },
    Restarts { task: TaskId, last: Failure },
    CannotFit { task: TaskId, needs: u32, resources: Resources, has: u32, room: Resources },
    ExcludedEverywhere { task: TaskId },
    IrreversibleOutput { task: TaskId },
    CommitterLost { task: TaskId },
    JobCommit { message: TaskError },
    NoSavepoint,
    UnmatchedState { vertex: VertexId, id: String },
    DriverLost { vertex: VertexId },
    CutShort,
});

traits!(Failure: Clone + Debug + PartialEq + Hash + DeserializeOwned + From<TaskError> + Serialize + AutoTraits);
variants!(Failure {
    UserError { message: TaskError },
    Injected,
    Disk { error: DiskError },
    Store { error: StoreError },
    Fetch(FetchFailure),
    CommitDenied,
    WorkerLost,
    Killed,
});

traits!(FetchFailure: Clone + Copy + Debug + PartialEq + Eq + Hash + DeserializeOwned + Serialize + AutoTraits);
fields!(FetchFailure { producer: TaskId, output: Option<AttemptId>, server: Option<WorkerId>, problem: FetchProblem });

traits!(FetchProblem:
    Clone + Copy + Debug + PartialEq + Eq + Hash + DeserializeOwned + Display + Serialize + AutoTraits
);
variants!(FetchProblem { Unregistered, Unreachable, Missing, Corrupt, Disconnected });

traits!(JobOutcome: Clone + Debug + PartialEq + Hash + DeserializeOwned + Serialize + AutoTraits);
traits!(&'static str: From<JobOutcome> + From<&'static JobOutcome>);
variants!(JobOutcome { Succeeded, Failed(Abort), Cancelled, Stopped });

traits!(Lapse: Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + AutoTraits);
variants!(Lapse { TimedOut, TaskEnded, Subsumed });

traits!(Locality:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Serialize + AutoTraits
);
variants!(Locality { Worker, Host, NoPreference, Rack, Any });

traits!(Loss: Clone + Copy + Debug + PartialEq + Eq + Hash + DeserializeOwned + Serialize + AutoTraits);
variants!(Loss { WorkerLost, Decommissioned, FetchFailed, Declared, Reset, Released });

traits!(Silence: Clone + Copy + Debug + PartialEq + Eq + Hash + DeserializeOwned + Serialize + AutoTraits);
variants!(Silence { Disconnected, TimedOut, Replaced, Retired });

traits!(ShuffleFile:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Display + Serialize + AutoTraits
);
fields!(ShuffleFile { worker: WorkerId });

traits!(Who: Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + AutoTraits);
fields!(Who { task: TaskId, attempt: AttemptId, worker: WorkerId });

traits!(Claim: Clone + Debug + PartialEq + Hash + IntoDiscriminant<Discriminant = ClaimKind> + Serialize + AutoTraits);
variants!(Claim {
    JobSubmitted { job: JobId },
    JobCommitting { job: JobId },
    JobEnding { job: JobId, outcome: JobOutcome },
    JobEnded { job: JobId, outcome: JobOutcome, decided: Time },
    TermBegan { term: Term },
    CheckpointTriggered { job: JobId, checkpoint: u64, closing: bool },
    CheckpointAcknowledged { job: JobId, checkpoint: u64 },
    CheckpointCompleted { job: JobId, checkpoint: u64, duration: Time },
    CheckpointAborted { job: JobId, checkpoint: u64, cause: Lapse },
    JobStopping { job: JobId },
    StopRefused { job: JobId },
    SetSubmitted {
        vertex: VertexId, set: u32, tasks: u32, epoch: Epoch, priority: i32, properties: Arc<BTreeMap<String, String>>
    },
    SetAbandoned { vertex: VertexId, set: u32 },
    VertexCompleted { vertex: VertexId },
    TaskLaunched { who: Who, set: u32, slot: u32, epoch: Epoch, locality: Locality, speculative: bool },
    TaskFinished { who: Who, records: Option<Arc<[Record]>> },
    TaskFailed { who: Who, set: u32, failure: Failure, counted: bool },
    TaskKilled { who: Who },
    TaskFenced { who: Who },
    TaskYielded { who: Who },
    TaskReset { task: TaskId },
    TaskRolledBack { task: TaskId },
    ResultRevoked { task: TaskId },
    RecoveryScheduled { job: JobId, delay: Time },
    OutputRegistered { who: Who, incarnation: Incarnation, epoch: Epoch, file: ShuffleFile },
    OutputLost { who: Who, cause: Loss },
    OutputsDisowned { worker: WorkerId, incarnation: Incarnation, epoch: Epoch, cause: Loss },
    EpochRaised { epoch: Epoch },
    WorkerRequested { worker: WorkerId },
    WorkerAdded { worker: WorkerId, incarnation: Incarnation },
    WorkerDraining { worker: WorkerId },
    WorkerLost { worker: WorkerId, incarnation: Incarnation, cause: Silence },
    WorkerExcluded { worker: WorkerId, vertex: Option<VertexId> },
    CommitGranted { who: Who },
    CommitDenied { who: Who },
    SplitAssigned { who: Who, split: u32, local: bool },
    TaskStarted { who: Who, slot: u32, epoch: Epoch, grant: Resources, work: Time },
    InputLocated { who: Who, edge: EdgeId, origins: Origins },
    BlocksRead { who: Who, edge: EdgeId, blocks: Vec<BlockRead> },
    FetchFailed { who: Who, failure: FetchFailure },
    PipeOpened { who: Who },
    ShuffleWrite { who: Who, file: ShuffleFile, bytes: u64 },
    ShuffleCommitted { who: Who, blocks: Vec<BlockWritten> },
    WriteReverted { who: Who, file: ShuffleFile },
    CommitRequested { who: Who },
    CommitStarted { who: Who },
    TaskCommitted { who: Who },
    StateRestored { who: Who, checkpoint: u64, bytes: u64, loading: Time },
    RecordsRead { who: Who, part: u32, from: u64, to: u64 },
    RecordsArrived { who: Who, records: u64, latency: Time },
    AlignmentStarted { who: Who, checkpoint: u64 },
    SnapshotTaken { who: Who, checkpoint: u64 },
    StateSaved { who: Who, checkpoint: u64, bytes: u64 },
    NoticeReceived { who: Who, checkpoint: u64 },
    TaskDrained { who: Who },
    DriverFollowed { term: Term },
    TaskEnded {
        who: Who, failure: Option<Failure>, callbacks: u32, released_writers: bool, metrics: Box<TaskMetrics>
    },
    Probe { probe: Probe },
});
impl Released<Claim> {
    fn who(&self) -> Option<Who> { self.0.who() }
}

traits!(ClaimKind:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + From<&'static Claim> + From<Claim> + VariantArray +
    AutoTraits
);
traits!(&'static str: From<ClaimKind> + From<&'static ClaimKind>);
variants!(ClaimKind {
    JobSubmitted, JobCommitting, JobEnding, JobEnded, TermBegan, CheckpointTriggered, CheckpointAcknowledged,
    CheckpointCompleted, CheckpointAborted, JobStopping, StopRefused, SetSubmitted, SetAbandoned, VertexCompleted,
    TaskLaunched, TaskFinished, TaskFailed, TaskKilled, TaskFenced, TaskYielded, TaskReset, TaskRolledBack,
    ResultRevoked, RecoveryScheduled, OutputRegistered, OutputLost, OutputsDisowned, EpochRaised, WorkerRequested,
    WorkerAdded, WorkerDraining, WorkerLost, WorkerExcluded, CommitGranted, CommitDenied, SplitAssigned, TaskStarted,
    InputLocated, BlocksRead, FetchFailed, PipeOpened, ShuffleWrite, ShuffleCommitted, WriteReverted, CommitRequested,
    CommitStarted, TaskCommitted, StateRestored, RecordsRead, RecordsArrived, AlignmentStarted, SnapshotTaken,
    StateSaved, NoticeReceived, TaskDrained, DriverFollowed, TaskEnded, Probe
});

traits!(BlockWritten: Clone + Copy + Debug + PartialEq + Eq + Hash + AutoTraits);
fields!(BlockWritten { edge: EdgeId, consumer: TaskId, fingerprint: u64 });

traits!(BlockRead: Clone + Copy + Debug + PartialEq + Eq + Hash + AutoTraits);
fields!(BlockRead { output: AttemptId, origin: AttemptId, fingerprint: u64 });

traits!(Origins: Clone + Debug + PartialEq + Hash + FromIterator<AttemptId> + Serialize + AutoTraits);
fields!(Origins { attempts: Arc<[AttemptId]> });

traits!(Chronicle: Send + Sync + Unpin);
fields!(Chronicle { scenario: Scenario, model: Model, run: Run, history: Vec<Event> });
impl Released<Chronicle> {
    fn timeline(&self) -> Timeline<'_> { self.0.timeline() }
    fn story(&self) -> Story { self.0.story() }
}

traits!(Event: Clone + Debug + PartialEq + Hash + From<Entry<Claim>> + AutoTraits);
fields!(Event { at: Time, node: Option<NodeId>, what: What });
impl Released<Event> {
    fn name(&self) -> &'static str { self.0.name() }
    fn claim(&self) -> Option<&Claim> { self.0.claim() }
    fn worker(&self, setup: &Setup) -> Option<WorkerId> { self.0.worker(setup) }
    fn subject(&self, setup: &Setup) -> Subject { self.0.subject(setup) }
    fn node_name(&self, setup: &Setup) -> String { self.0.node_name(setup) }
    fn to_json(&self, setup: &Setup) -> serde_json::Value { self.0.to_json(setup) }
}

traits!(Strike: Clone + Copy + Debug + PartialEq + Hash + Serialize + AutoTraits);
fields!(Strike { fault: usize, kind: FaultKind, victim: Subject });

traits!(Subject: Clone + Copy + Debug + Default + PartialEq + Hash + Serialize + AutoTraits);
fields!(Subject {
    job: Option<JobId>, vertex: Option<VertexId>, task: Option<TaskId>, attempt: Option<AttemptId>,
    worker: Option<WorkerId>
});

traits!(Turn: Clone + Debug + PartialEq + Hash + IntoDiscriminant + Serialize + AutoTraits);
variants!(Turn { FaultFired(Strike), FaultLifted(Strike), Healed });

traits!(What: Clone + Debug + PartialEq + Hash + Serialize + AutoTraits);
variants!(What { Fact(Fact), Claim(Claim), Turn(Turn) });

traits!(Story: Clone + Debug + PartialEq + Display + AutoTraits);
fields!(Story { lines: Vec<Line> });

traits!(Line: Clone + Debug + PartialEq + AutoTraits);
fields!(Line { at: Time, text: String, role: Role, attempt: Option<AttemptId> });

traits!(Role: Clone + Copy + Debug + PartialEq + Eq + Display + AutoTraits);
variants!(Role { Fault, Step, TurningPoint, Verdict });

traits!(CriticalPath: Clone + Debug + Default + AutoTraits);
fields!(CriticalPath { legs: Vec<Leg> });
impl Released<CriticalPath> {
    fn total(&self, spent: Spent) -> Time { self.0.total(spent) }
}

traits!(Leg: Clone + Debug + PartialEq + Eq + AutoTraits);
fields!(Leg { time: Range<Time>, spent: Spent, task: Option<TaskId> });

traits!(Spent: Clone + Copy + Debug + PartialEq + Eq + VariantArray + AutoTraits);
variants!(Spent { InDriver, WaitingForWorkers, WaitingForSlots, InTask });

traits!(Attempt: Clone + Debug + AutoTraits);
fields!(Attempt {
    who: Who, slot: u32, locality: Locality, is_speculative: bool, event: usize, launched: Time, ended: Option<Time>,
    fate: Fate, metrics: Option<Box<TaskMetrics>>
});

traits!(Fate: Clone + Debug + PartialEq + AutoTraits);
variants!(Fate { Succeeded, Redone, Failed(Failure), Killed, Open });

traits!(Timeline<'static>: Send + Sync + Unpin);
impl<'a> Released<Timeline<'a>> {
    fn new(setup: &'a Setup) -> Timeline<'a> { Timeline::new(setup) }
    fn observe(&mut self, event: &Event) { self.0.observe(event) }
    fn attempts(&self) -> impl Iterator<Item = &Attempt> { self.0.attempts() }
    fn critical_path(&self, run: &Run) -> CriticalPath { self.0.critical_path(run) }
}
