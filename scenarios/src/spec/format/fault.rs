//! The `[[fault]]` entries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wavetank_sim::{Time, Traffic};

use super::Rate;

/// What a fault does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    Crash = 0,
    Pause = 1,
    Slow = 2,
    Decommission = 3,
    TaskError = 4,
    PartialWrite = 5,
    DiskFull = 6,
    Corrupt = 7,
    LoseOutput = 8,
    /// The driver wrongly declares a live worker's outputs lost.
    EpochBump = 9,
    Partition = 10,
    Drop = 11,
    Duplicate = 12,
    Delay = 13,
    Cancel = 14,
    /// Ends a stream with a savepoint.
    Stop = 15,
    /// The driver fails, and a standby takes over.
    DriverFailover = 16,
}

impl FaultKind {
    pub const ALL: &[FaultKind] = <FaultKind as strum::VariantArray>::VARIANTS;

    /// The keys that a fault of this kind takes, besides those that say when it fires.
    pub fn keys(self) -> &'static [&'static str] {
        use FaultKind::*;
        match self {
            Crash => &["worker", "group", "scope", "notice", "restart_after", "replace_after", "for"],
            Pause => &["worker", "group", "task", "scope", "for"],
            Slow => &["worker", "group", "scope", "for", "factor"],
            Decommission => &["worker", "group", "scope", "notice", "restart_after", "replace_after"],
            TaskError => &["worker", "task", "for"],
            PartialWrite | Corrupt | LoseOutput => &["worker", "task"],
            DiskFull => &["worker", "group", "for"],
            EpochBump => &["worker", "group"],
            Partition => &["worker", "group", "peers", "direction", "for"],
            Drop => &["worker", "probability", "traffic", "for"],
            Duplicate => &["worker", "probability", "for"],
            Delay => &["worker", "probability", "traffic", "by", "for"],
            Cancel | Stop => &["job"],
            DriverFailover => &["old", "for", "restart_after"],
        }
    }
}

/// A `[[fault]]` entry: what happens, when, and to whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Fault {
    pub kind: FaultKind,

    pub at: Option<Time>,
    pub on: Option<Trigger>,
    /// It strikes each worker at random times, this often on average.
    pub rate: Option<Rate>,
    /// Which match of the trigger is the first to fire, from 1.
    pub nth: Option<u32>,
    /// On how many matches in a row it fires, or how often at most with `rate`.
    pub times: Option<u32>,
    pub after: Option<Time>,

    /// Without them, the victim is the trigger's.
    pub worker: Option<u32>,
    pub group: Option<String>,
    pub task: Option<String>,
    pub job: Option<String>,
    pub scope: Option<Scope>,

    /// Without it, the fault lasts until the jobs have ended.
    #[serde(rename = "for")]
    pub lasts: Option<Time>,
    pub restart_after: Option<Time>,
    /// Like `restart_after`, but the worker's files are gone.
    pub replace_after: Option<Time>,
    pub notice: Option<Time>,
    pub factor: Option<f64>,
    pub peers: Option<Peers>,
    pub direction: Option<Direction>,
    pub probability: Option<f64>,
    pub traffic: Option<Traffic>,
    pub by: Option<Time>,
    pub old: Option<OldDriver>,
}

impl Fault {
    /// A fault that still needs `at`, `on` or `rate`.
    pub fn new(kind: FaultKind) -> Fault {
        let (at, on, nth, times, after, worker, task, job, scope) = Default::default();
        let (lasts, restart_after, notice, factor, peers, direction, probability, traffic, by, old) =
            Default::default();
        let (rate, group, replace_after) = Default::default();
        Fault {
            kind,
            rate,
            group,
            replace_after,
            at,
            on,
            nth,
            times,
            after,
            worker,
            task,
            job,
            scope,
            lasts,
            restart_after,
            notice,
            factor,
            peers,
            direction,
            probability,
            traffic,
            by,
            old,
        }
    }

    /// The keys that are set, of those that [`FaultKind::keys`] may list.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("worker", self.worker.is_some()),
            ("group", self.group.is_some()),
            ("replace_after", self.replace_after.is_some()),
            ("task", self.task.is_some()),
            ("job", self.job.is_some()),
            ("scope", self.scope.is_some()),
            ("for", self.lasts.is_some()),
            ("restart_after", self.restart_after.is_some()),
            ("notice", self.notice.is_some()),
            ("factor", self.factor.is_some()),
            ("peers", self.peers.is_some()),
            ("direction", self.direction.is_some()),
            ("probability", self.probability.is_some()),
            ("traffic", self.traffic.is_some()),
            ("by", self.by.is_some()),
            ("old", self.old.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key))
    }
}

/// A filter on history events. An event must match every key that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Trigger {
    pub event: String,
    pub task: Option<String>,
    pub vertex: Option<String>,
    pub job: Option<String>,
    pub worker: Option<u32>,
    /// For the event `probe`.
    pub probe: Option<String>,
    pub nth: Option<u32>,
}

impl Trigger {
    pub fn new(event: impl Into<String>) -> Trigger {
        Trigger { event: event.into(), ..Trigger::default() }
    }
}

/// Whether a fault strikes one worker or its whole host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scope {
    Worker,
    /// Every worker on the victim's host, and its shuffle service.
    Host,
}

/// Whom a partition cuts the victim's host off from. Without it, everyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Peers {
    All,
    Driver,
    Workers,
}

/// Which of the victim's traffic a partition stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Direction {
    Both,
    In,
    Out,
}

/// What befalls the driver that a standby replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OldDriver {
    Crash,
    Pause,
    /// It is cut off from the workers, but not from the store.
    Partition,
}
