//! The figures of each streaming job, measured from the history.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::Setup;
use wavetank_engine::history::{AttemptRef, Claim};
use wavetank_engine::ids::{JobId, TaskId, VertexId};
use wavetank_sim::{Fact, Time};

use crate::history::event::{Event, Strike, Turn, What};
use crate::spec::format::FaultKind;

/// How a stream performed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StreamMetrics {
    /// Records that the sources emitted, each counted once.
    pub records_read: u64,
    pub reprocessed_records: u64,
    /// `records_read` for each second from the job's submission to its end.
    pub throughput: f64,
    /// From when a record was due at its source until a vertex with a sink had processed it.
    pub latency: Option<Spread>,
    /// From the trigger until the store had the checkpoint.
    pub checkpoint_duration: Option<Spread>,
    /// From the loss of an attempt or of the driver until every task that went down had its state back.
    pub recovery_time: Option<Spread>,
}

/// How a set of spans is distributed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spread {
    pub count: u64,
    pub mean: Time,
    pub median: Time,
    pub p99: Time,
    pub max: Time,
}

impl Spread {
    /// Each span with how often it occurred.
    fn of(spans: &[(Time, u64)]) -> Option<Spread> {
        let mut spans = spans.to_vec();
        spans.sort_unstable();
        let (max, count) = (spans.last()?.0, spans.iter().map(|span| span.1).sum::<u64>());
        let percentile = |percent: u64| {
            let mut below = 0;
            let reaches = |span: &&(Time, u64)| {
                below += span.1;
                below * 100 >= count * percent
            };
            spans.iter().find(reaches).map_or(max, |span| span.0)
        };
        let total: u128 = spans.iter().map(|(span, times)| u128::from(span.as_nanos()) * u128::from(*times)).sum();
        let mean = Time::from_nanos(total.checked_div(count.into())? as u64);
        Some(Spread { count, mean, median: percentile(50), p99: percentile(99), max })
    }
}

pub(super) struct Meter(BTreeMap<JobId, Readings>);

#[derive(Default)]
struct Readings {
    submitted: Option<Time>,
    /// How far each part of each source has ever been read.
    furthest: BTreeMap<(VertexId, u32), u64>,
    read: u64,
    reprocessed: u64,
    latencies: Vec<(Time, u64)>,
    checkpoints: Vec<(Time, u64)>,
    recoveries: Vec<(Time, u64)>,
    up: BTreeMap<TaskId, AttemptRef>,
    down: BTreeSet<TaskId>,
    down_since: Time,
    /// When the last task to restore its state can go on.
    loaded: Time,
}

impl Meter {
    pub fn new(setup: &Setup) -> Meter {
        let streams = setup.graph.jobs.entries().filter(|(_, job)| job.stream.is_some());
        Meter(streams.map(|(id, _)| (id, Readings::default())).collect())
    }

    pub fn observe(&mut self, event: &Event, setup: &Setup) {
        if self.0.is_empty() {
            return;
        }
        let subject = event.subject(setup);
        let mut lose = |is_lost: &dyn Fn(&AttemptRef) -> bool| {
            for job in self.0.values_mut() {
                job.up
                    .values()
                    .copied()
                    .filter(is_lost)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|who| job.go_down(who, event.at));
            }
        };
        match &event.what {
            What::Fact(Fact::ProcessCrashed { .. }) => lose(&|who| Some(who.worker) == subject.worker),
            What::Turn(Turn::FaultFired(Strike { kind: FaultKind::DriverFailover, .. })) => lose(&|_| true),
            What::Claim(claim) if let Some(job) = subject.job.and_then(|job| self.0.get_mut(&job)) => {
                job.observe(claim, event.at, setup)
            }
            _ => {}
        }
    }

    pub fn metrics(&self, job: JobId, end: Time) -> Option<StreamMetrics> {
        let job = self.0.get(&job)?;
        let seconds = (end - job.submitted.unwrap_or(end)).as_secs_f64();
        Some(StreamMetrics {
            records_read: job.read,
            reprocessed_records: job.reprocessed,
            throughput: if seconds > 0.0 { job.read as f64 / seconds } else { 0.0 },
            latency: Spread::of(&job.latencies),
            checkpoint_duration: Spread::of(&job.checkpoints),
            recovery_time: Spread::of(&job.recoveries),
        })
    }
}

impl Readings {
    fn observe(&mut self, claim: &Claim, at: Time, setup: &Setup) {
        match *claim {
            Claim::JobSubmitted { .. } => _ = self.submitted.get_or_insert(at),
            Claim::RecordsRead { who, part, from, to } => {
                let furthest = self.furthest.entry((setup.graph.vertex_id(who.task), part)).or_default();
                let again = to.min(*furthest).saturating_sub(from);
                (self.read, self.reprocessed) = (self.read + (to - from - again), self.reprocessed + again);
                *furthest = to.max(*furthest);
            }
            Claim::RecordsArrived { records, latency, .. } => self.latencies.push((latency, records)),
            Claim::CheckpointCompleted { duration, .. } => self.checkpoints.push((duration, 1)),
            Claim::TaskFailed { who, .. } | Claim::TaskEnded { who, failure: Some(_), .. } => self.go_down(who, at),
            Claim::TaskFinished { who, .. } => _ = self.up.remove(&who.task),
            Claim::StateRestored { who, loading, .. } => {
                self.up.insert(who.task, who);
                self.loaded = self.loaded.max(at + loading);
                if self.down.remove(&who.task) && self.down.is_empty() {
                    self.recoveries.push((self.loaded - self.down_since, 1));
                }
            }
            _ => {}
        }
    }

    fn go_down(&mut self, who: AttemptRef, at: Time) {
        if self.up.get(&who.task) == Some(&who) {
            self.up.remove(&who.task);
            if self.down.is_empty() {
                self.down_since = at;
            }
            self.down.insert(who.task);
        }
    }
}
