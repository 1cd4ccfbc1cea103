//! Reads from a run's history what its metrics need and its counts do not have.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use wavetank_engine::Setup;
use wavetank_engine::history::{Claim, Locality};
use wavetank_engine::ids::{AttemptId, IdVec, JobId, TaskId, WorkerId};
use wavetank_sim::{Fact, Time};

use crate::compile::Model;
use crate::error::Error;
use crate::history::event::{Event, What};
use crate::run::{JobResult, Run};
use crate::spec::format::Outcome;
use crate::spec::scenario::Scenario;

const EVERY_WORKER: RangeInclusive<WorkerId> = WorkerId(0)..=WorkerId(u32::MAX);

/// One job of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobRecord {
    pub name: String,
    pub outcome: String,
    pub measured: bool,
    pub start_ms: Option<f64>,
    /// From when it was due to its end.
    pub latency_ms: Option<f64>,
    /// That, against its longest chain of tasks: its time with a slot for every task and nothing else in the way.
    pub slowdown: Option<f64>,
}

pub(super) struct Observed {
    pub run: Run,
    pub jobs: Vec<JobRecord>,
    /// Launches and splits of measured jobs that have a preference, and how many of them were near their input.
    pub reads: u64,
    pub on_host: u64,
    pub in_rack: u64,
    pub busy_slot_seconds: f64,
    /// How long some task had failed or lost its result, and not yet made up for that.
    pub in_recovery: Time,
    pub bytes_fetched: f64,
}

impl Observed {
    /// The scenario must have been drawn.
    pub fn of(scenario: &Scenario, model: &Model) -> Result<Observed, Error> {
        let (setup, graph) = (&model.setup, &model.setup.graph);
        let (has_finished, records_read) = (graph.per_task(|| false), graph.per_task(|| 0));
        let mut observer = Observer { has_finished, records_read, ..Observer::default() };
        let run = model.run(scenario, |event| observer.observe(event, scenario, setup))?;
        observer.pass_time(run.virtual_time);
        let ideals = ideal_latencies(setup, scenario.seed, &observer.records_read);
        let jobs = run.jobs.iter().zip(&scenario.jobs).zip(ideals.iter()).map(|((job, spec), ideal)| {
            // A job that finds no driver is submitted late.
            let due = job.start.map(|start| {
                if spec.after.is_empty() && spec.resume.is_none() { start.min(spec.at + spec.gap) } else { start }
            });
            let latency = due.zip(job.end).map(|(due, end)| (end - due).as_millis_f64());
            JobRecord {
                name: job.name.clone(),
                outcome: job.outcome().to_string(),
                measured: spec.measured,
                start_ms: job.start.map(Time::as_millis_f64),
                latency_ms: latency,
                slowdown: latency.filter(|_| *ideal > Time::ZERO).map(|latency| latency / ideal.as_millis_f64()),
            }
        });
        let Observer { reads, on_host, in_rack, busy_slot_seconds, in_recovery, bytes_fetched, .. } = observer;
        Ok(Observed {
            jobs: jobs.collect(),
            run,
            reads,
            on_host,
            in_rack,
            busy_slot_seconds,
            in_recovery,
            bytes_fetched,
        })
    }

    pub fn measured_jobs(&self) -> impl Iterator<Item = &JobRecord> {
        let is_complete = |job: &JobResult| matches!(job.outcome(), Outcome::Succeeded | Outcome::Stopped);
        self.jobs
            .iter()
            .zip(&self.run.jobs)
            .filter(move |(job, result)| job.measured && is_complete(result))
            .map(|(job, _)| job)
    }
}

fn ideal_latencies(Setup { graph, .. }: &Setup, seed: u64, records_read: &IdVec<TaskId, u32>) -> IdVec<JobId, Time> {
    let (mut ends, mut ideals) = (graph.vertices.map(|_| Time::ZERO), graph.jobs.map(|_| Time::ZERO));
    for &id in &graph.order {
        let vertex = &graph.vertices[id];
        let work = |index| vertex.duration(seed, index) + vertex.cost.per_record * records_read[vertex.task(index)];
        let own = (0..vertex.parallelism).map(work).fold(Time::ZERO, Time::max);
        let inputs = vertex
            .inputs
            .iter()
            .map(|&edge| &graph.edges[edge])
            .filter(|edge| graph.vertices[edge.from].job == vertex.job);
        let after =
            inputs.map(|edge| if edge.exchange.is_pipelined() { ends[edge.from] } else { ends[edge.from] + own });
        ends[id] = after.fold(own, Time::max);
        ideals[vertex.job] = ideals[vertex.job].max(ends[id]);
    }
    ideals
}

#[derive(Default)]
struct Observer {
    reads: u64,
    on_host: u64,
    in_rack: u64,
    busy_slot_seconds: f64,
    in_recovery: Time,
    bytes_fetched: f64,
    /// Up to when time has been counted.
    now: Time,
    slots: BTreeMap<(WorkerId, AttemptId), (u32, TaskId)>,
    occupants: BTreeMap<(WorkerId, u32), u32>,
    has_finished: IdVec<TaskId, bool>,
    records_read: IdVec<TaskId, u32>,
    behind: BTreeSet<TaskId>,
}

impl Observer {
    fn observe(&mut self, event: &Event, scenario: &Scenario, setup: &Setup) {
        self.pass_time(event.at);
        let is_measured = |task: TaskId| scenario.jobs[setup.graph.vertex(task).job.0 as usize].measured;
        let (graph, cluster) = (&setup.graph, &setup.cluster);
        match event.what {
            What::Claim(Claim::TaskLaunched { who, locality, .. }) => {
                self.behind.extend(std::mem::take(&mut self.has_finished[who.task]).then_some(who.task));
                if locality != Locality::NoPreference && is_measured(who.task) {
                    self.count_read(locality <= Locality::Host, locality <= Locality::Rack || !cluster.has_racks);
                }
            }
            What::Claim(Claim::SplitAssigned { who, local, split }) if is_measured(who.task) => {
                let (inputs, rack) =
                    (graph.vertex(who.task).locations_of(split), cluster.rack_of(cluster.workers[who.worker].host));
                if !inputs.is_empty() {
                    self.count_read(local, inputs.iter().any(|input| cluster.rack_of(input.host(cluster)) == rack));
                }
            }
            What::Claim(Claim::TaskStarted { who, slot, .. }) => {
                self.slots.insert((who.worker, who.attempt), (slot, who.task));
                *self.occupants.entry((who.worker, slot)).or_default() += 1;
            }
            What::Claim(Claim::TaskEnded { who, ref metrics, .. }) => {
                self.bytes_fetched += metrics.bytes_fetched as f64;
                self.records_read[who.task] = self.records_read[who.task].max(metrics.records_read as u32);
                self.vacate(who.worker, who.attempt..=who.attempt);
            }
            What::Claim(Claim::TaskFailed { who, .. } | Claim::TaskFenced { who }) if !self.has_finished[who.task] => {
                _ = self.behind.insert(who.task)
            }
            What::Claim(Claim::TaskFinished { who, .. }) => {
                self.has_finished[who.task] = true;
                self.behind.remove(&who.task);
            }
            // A stream has recovered when it runs again, though it has yet to catch up.
            What::Claim(Claim::StateRestored { who, .. }) => _ = self.behind.remove(&who.task),
            What::Claim(Claim::JobEnding { job, .. }) => {
                let needs = &setup.graph.jobs[job].needs;
                self.behind.retain(|&task| needs.binary_search(&setup.graph.vertex_id(task)).is_err())
            }
            What::Fact(Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. })
                if let Some(worker) = event.worker(setup) =>
            {
                self.lose_attempts(worker..=worker);
                self.vacate(worker, AttemptId(0)..=AttemptId(u32::MAX))
            }
            What::Fact(Fact::ProcessCrashed { .. }) if event.driver(setup).is_some() => {
                self.lose_attempts(EVERY_WORKER)
            }
            _ if event.ends_term() => self.lose_attempts(EVERY_WORKER),
            _ => {}
        }
    }

    fn pass_time(&mut self, until: Time) {
        self.busy_slot_seconds += (until - self.now).as_secs_f64() * self.occupants.len() as f64;
        self.in_recovery += if self.behind.is_empty() { Time::ZERO } else { until - self.now };
        self.now = self.now.max(until);
    }

    fn lose_attempts(&mut self, workers: RangeInclusive<WorkerId>) {
        let running = self.slots.range((*workers.start(), AttemptId(0))..=(*workers.end(), AttemptId(u32::MAX)));
        self.behind.extend(running.map(|(_, &(_, task))| task).filter(|&task| !self.has_finished[task]));
    }

    fn count_read(&mut self, is_on_host: bool, is_in_rack: bool) {
        self.reads += 1;
        self.on_host += u64::from(is_on_host);
        self.in_rack += u64::from(is_in_rack);
    }

    fn vacate(&mut self, worker: WorkerId, attempts: RangeInclusive<AttemptId>) {
        for (_, (slot, _)) in
            self.slots.extract_if((worker, *attempts.start())..=(worker, *attempts.end()), |_, _| true)
        {
            let emptied = self.occupants.extract_if((worker, slot)..=(worker, slot), |_, occupants| {
                *occupants -= 1;
                *occupants == 0
            });
            emptied.for_each(drop);
        }
    }
}
