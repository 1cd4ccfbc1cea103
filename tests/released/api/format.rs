//! The types of a scenario file.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::VariantArray;
use wavetank::format::{
    Arrival, AutoscaleSpec, Bounds, CheckpointSpec, ClusterSpec, Direction, DurationSpec, EdgeSpec, Expect,
    ExploreLimits, Fault, FaultKind, FaultsFired, JobSpec, OldDriver, OneOrMany, Outcome, Peers, Rate, RecordedGroups,
    ResourceSpec, Scope, Trigger, VertexSpec, WarmUp, WorkerGroup,
};
use wavetank::graph::{CutShort, Exchange, InputConstraint, Partitioner, Pattern};
use wavetank::settings::{
    Commit, Exclusion, Preset, Release, Repartition, Restart, Scheduling, Settings, ShuffleFiles,
};
use wavetank::sim::{Size, Traffic};
use wavetank::{Distribution, Part, Safeguard, Time, format};

use super::{AutoTraits, Released};

traits!(Safeguard:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + DeserializeOwned + Display + JsonSchema + Serialize +
    AutoTraits
);
variants!(Safeguard {
    SortBeforeRepartition, RollBackConsumers, IgnoreOutdatedSuccess, RecheckRollback, PublishByRename,
    TruncateOnReopen, CommitLock, RepeatCommitAnswer, DenyFailedAttempts, KeepCommitLocks, UniqueStagingNames,
    OneCommitPath, LimitStageAttempts, AbortUnschedulable, YieldSlots, MergeCyclicRegions, ReturnSplits,
    UnfinishResetProducers, ReleaseUnconsumed, RestoreOnFailover, AbortPendingCheckpoints, BarriersFollowSplits,
    TolerateLateNotices, RevertPartialWrites, FenceByEpoch, DropCachedLocations, ReleaseWriters, RunCallbacks,
    VerifyChecksums, CoLocate, AlignBarriers, FenceStore, FenceWorkers
});
impl Released<Safeguard> {
    const ALL: &'static [Safeguard] = Safeguard::ALL;
    fn bug(self) -> Option<&'static str> { self.0.bug() }
    fn rule(self) -> &'static str { self.0.rule() }
}

traits!(Preset:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Preset { Spark, Flink });
impl Released<Preset> {
    fn settings(self) -> Settings { self.0.settings() }
}

traits!(Scheduling:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Scheduling { Region, Lazy });

traits!(ShuffleFiles:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(ShuffleFiles { PerAttempt, PerPartition, Consolidated });

traits!(Repartition:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Repartition { Sort, Rollback });

traits!(Commit:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Commit { Staged, Direct });

traits!(Release:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Release { JobEnd, Consumed });

traits!(Restart: Clone + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(Restart {
    PerTask {},
    None {},
    IfCheckpointed {},
    FixedDelay { attempts: u32, delay: Time },
    FailureRate { max_failures: u32, interval: Time, delay: Time },
    Exponential { initial: Time, max: Time, multiplier: f64, reset_after: Time, jitter: f64, attempts: Option<u32> },
});
impl Released<Restart> {
    fn exponential() -> Restart { Restart::exponential() }
}

traits!(Exclusion: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Exclusion {
    enabled: bool, task_attempts_per_worker: u32, task_attempts_per_host: u32, failed_tasks_per_worker: u32,
    failed_workers_per_host: u32, timeout: Time, unschedulable_timeout: Time
});

traits!(Settings: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Settings {
    preset: Preset, scheduling: Scheduling, share_slots: bool, placement: Part, job_order: Part, speculation: Part,
    speculation_interval: Time, locality_wait: Time, reduce_locality: bool, local_execution: bool, slot_timeout: Time,
    failover: Part, restart: Restart, max_task_failures: u32, max_stage_attempts: u32, resubmit_delay: Time,
    exclusion: Exclusion, heartbeat_interval: Time, heartbeat_timeout: Time, disconnect_delay: Time,
    resend_after: Time, shuffle_files: ShuffleFiles, shuffle_service: bool, blame_host: bool, fetch_retries: u32,
    fetch_retry_wait: Time, release: Release, credits: u32, repartition: Repartition, commit: Commit,
    without: Vec<Safeguard>
});

traits!(Arrival: Clone + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Arrival { job: String, rate: Rate, count: u32, warm_up: Option<WarmUp> });

traits!(WarmUp: Clone + Copy + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(WarmUp { Jobs(u32), Lasts(Time) });

traits!(AutoscaleSpec: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(AutoscaleSpec {
    min: u32, max: u32, backlog_timeout: Time, startup: Time, idle_timeout: Time,
    recorded_groups: Option<RecordedGroups>
});

traits!(ClusterSpec: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(ClusterSpec {
    workers: Option<u32>, slots: u32, workers_per_host: u32, racks: u32, cpu: Option<f64>, memory: Option<Size>,
    price: f64, warm_up: Time, autoscale: Option<AutoscaleSpec>, groups: Vec<WorkerGroup>
});
impl Released<ClusterSpec> {
    fn plain_workers(&self) -> u32 { self.0.plain_workers() }
}

traits!(RecordedGroups: Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(RecordedGroups { Replay, Replace });

traits!(ResourceSpec:
    Clone + Copy + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits
);
fields!(ResourceSpec { cpu: Option<f64>, memory: Option<Size> });

traits!(WorkerGroup: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(WorkerGroup {
    name: Option<String>, count: u32, slots: Option<u32>, speed: f64, rack: Option<u32>, host: Option<String>,
    price: Option<f64>, join_at: Time, leave_at: Option<Time>, cpu: Option<f64>, memory: Option<Size>
});

traits!(Bounds<u64>:
    Clone + Copy + Debug + PartialEq + DeserializeOwned + Display + FromStr<Err = String> + JsonSchema + Serialize +
    AutoTraits
);
traits!(Bounds<Time>: JsonSchema + Serialize + DeserializeOwned);
impl<T: Copy + PartialOrd> Released<Bounds<T>> {
    fn contains(&self, value: T) -> bool { self.0.contains(value) }
}

traits!(Expect: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Expect {
    outcome: Option<Outcome>, outcomes: BTreeMap<String, Outcome>, faults_fired: Option<FaultsFired>,
    records: Option<Bounds<u64>>, ends: Option<Bounds<Time>>, counts: BTreeMap<String, Bounds<u64>>,
    probes: Vec<String>
});

traits!(FaultsFired: Clone + Copy + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(FaultsFired { All, None, Count(Bounds<u64>) });

traits!(Outcome:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + AutoTraits
);
variants!(Outcome { Succeeded, Failed, Cancelled, Stopped, Unfinished });

traits!(Direction: Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(Direction { Both, In, Out });

traits!(Fault: Clone + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Fault {
    kind: FaultKind, at: Option<Time>, on: Option<Trigger>, rate: Option<Rate>, nth: Option<u32>, times: Option<u32>,
    after: Option<Time>, worker: Option<u32>, group: Option<String>, task: Option<String>, job: Option<String>,
    scope: Option<Scope>, lasts: Option<Time>, restart_after: Option<Time>, replace_after: Option<Time>,
    notice: Option<Time>, factor: Option<f64>, peers: Option<Peers>, direction: Option<Direction>,
    probability: Option<f64>, traffic: Option<Traffic>, by: Option<Time>, old: Option<OldDriver>
});
impl Released<Fault> {
    fn new(kind: FaultKind) -> Fault { Fault::new(kind) }
}

traits!(FaultKind:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Display + JsonSchema +
    Serialize + VariantArray + AutoTraits
);
variants!(FaultKind {
    Crash, Pause, Slow, Decommission, TaskError, PartialWrite, DiskFull, Corrupt, LoseOutput, EpochBump, Partition,
    Drop, Duplicate, Delay, Cancel, Stop, DriverFailover
});
impl Released<FaultKind> {
    const ALL: &'static [FaultKind] = FaultKind::ALL;
    fn keys(self) -> &'static [&'static str] { self.0.keys() }
}

traits!(OldDriver: Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(OldDriver { Crash, Pause, Partition });

traits!(Peers: Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(Peers { All, Driver, Workers });

traits!(Scope: Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(Scope { Worker, Host });

traits!(Trigger: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Trigger {
    event: String, task: Option<String>, vertex: Option<String>, job: Option<String>, worker: Option<u32>,
    probe: Option<String>, nth: Option<u32>
});
impl Released<Trigger> {
    fn new(event: impl Into<String>) -> Trigger { Trigger::new(event) }
}

traits!(CheckpointSpec: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(CheckpointSpec {
    interval: Option<Time>, timeout: Time, min_pause: Time, max_concurrent: u32, snapshot_time: Time,
    restore_time: Time
});

traits!(DurationSpec: Clone + Debug + PartialEq + DeserializeOwned + From<Time> + JsonSchema + Serialize + AutoTraits);
variants!(DurationSpec { Drawn(Distribution), Listed(Vec<Time>) });

traits!(EdgeSpec: Clone + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(EdgeSpec {
    from: String, to: String, pattern: Pattern, exchange: Exchange, partitioner: Option<Partitioner>,
    bounds: Vec<serde_json::Value>
});
impl Released<EdgeSpec> {
    fn new(from: impl Into<String>, to: impl Into<String>) -> EdgeSpec { EdgeSpec::new(from, to) }
}

traits!(JobSpec: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(JobSpec {
    name: String, at: Time, after: Vec<String>, gap: Time, priority: i32, pool: Option<String>,
    properties: BTreeMap<String, String>, release: Vec<String>, checkpoint: Option<CheckpointSpec>,
    resume: Option<String>, allow_unmatched_state: bool, cut_short: Option<CutShort>, measured: bool, empty: bool,
    vertices: Vec<VertexSpec>, edges: Vec<EdgeSpec>
});
impl Released<JobSpec> {
    fn new(name: impl Into<String>) -> JobSpec { JobSpec::new(name) }
}

traits!(OneOrMany: Clone + Debug + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
variants!(OneOrMany { One(u32), Many(Vec<u32>) });
impl Released<OneOrMany> {
    fn as_slice(&self) -> &[u32] { self.0.as_slice() }
}

traits!(VertexSpec: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(VertexSpec {
    name: String, parallelism: u32, max_parallelism: Option<u32>, source: Option<Part>, splits: Option<u32>,
    stoppable: bool, operators: Vec<Part>, sink: Option<Part>, config: BTreeMap<String, String>, lag: Time,
    warm_up: Time, duration: DurationSpec, skew: f64, noise: f64, per_record: Time, input_size: Size,
    output_size: Size, batches: u32, preferred_hosts: Vec<OneOrMany>, preferred_workers: Vec<OneOrMany>,
    replicas: Option<u32>, slot_sharing_group: Option<String>, co_located_with: Option<String>,
    input_constraint: InputConstraint, min_resources: ResourceSpec, preferred_resources: ResourceSpec,
    id: Option<String>, alternative_ids: Vec<String>, operator_ids: Vec<String>, alternative_operator_ids: Vec<String>,
    operator_name: Option<String>, operator_description: Option<String>, description: Option<String>,
    optimizer_properties: BTreeMap<String, String>
});
impl Released<VertexSpec> {
    fn new(name: impl Into<String>, parallelism: u32) -> VertexSpec { VertexSpec::new(name, parallelism) }
}

traits!(Rate:
    Clone + Copy + Debug + PartialEq + DeserializeOwned + Display + FromStr<Err = String> + JsonSchema + Serialize +
    AutoTraits
);

const FORMAT: u32 = format::FORMAT;

traits!(ExploreLimits: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(ExploreLimits { kinds: Option<Vec<FaultKind>>, max_faults: u32, random_jobs: bool });
