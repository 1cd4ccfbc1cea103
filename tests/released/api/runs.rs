//! Scenarios, runs and explorations.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use proptest::strategy::Strategy;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wavetank::check::Verdict;
use wavetank::format::{Arrival, ClusterSpec, Expect, ExploreLimits, Fault, FaultKind, JobSpec, Outcome};
use wavetank::graph::Pool;
use wavetank::history::JobOutcome;
use wavetank::ids::{AttemptId, TaskId, VertexId};
use wavetank::library::Bundled;
use wavetank::operator::Operator;
use wavetank::settings::Settings;
use wavetank::sim::{DiskConfig, NetworkConfig, StoreConfig};
use wavetank::{
    Chronicle, Counts, Dataset, Datum, Distribution, Error, Event, Exploration, Explore, Finding, Forecast, JobResult,
    Model, Notes, Output, Overrides, Part, Percentiles, Probe, Record, Registry, Run, Scenario, Setup, Shard, Spread,
    StreamMetrics, Strike, Time, Usage, Violation, cli, library, strategy,
};

use super::{AutoTraits, Released};

fn main(registry: Registry) -> ExitCode { cli::main(registry) }

traits!(Counts: Clone + Debug + Default + PartialEq + Eq + AutoTraits);
fields!(Counts {
    faults: u64, task_attempts: u64, task_failures: u64, task_sets: u64, fetch_failures: u64, reverted_writes: u64,
    epoch: u64, checkpoints: u64, aborted_checkpoints: u64, reprocessed_records: u64, term: u64, recomputed_tasks: u64,
    speculative_attempts: u64, killed_attempts: u64, denied_commits: u64, lost_workers: u64, local_reads: u64,
    remote_reads: u64
});
impl Released<Counts> {
    fn entries(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> { self.0.entries() }
}

traits!(Dataset: Clone + Send + Sync + Unpin);
impl Released<Dataset> {
    fn range(count: u64, partitions: u32) -> Dataset { Dataset::range(count, partitions) }
    fn source(source: impl Into<Part>, partitions: u32) -> Dataset { Dataset::source(source, partitions) }
    fn records(records: impl IntoIterator<Item = Record>, partitions: u32) -> Dataset {
        Dataset::records(records, partitions)
    }
    fn map(&self, change: impl Fn(Record) -> Record + Clone + Send + Sync + 'static) -> Dataset { self.0.map(change) }
    fn filter(&self, keeps: impl Fn(&Record) -> bool + Clone + Send + Sync + 'static) -> Dataset {
        self.0.filter(keeps)
    }
    fn flat_map<I: IntoIterator<Item = Record>>(
        &self,
        expand: impl Fn(Record) -> I + Clone + Send + Sync + 'static,
    ) -> Dataset {
        self.0.flat_map(expand)
    }
    fn then(&self, operator: impl Into<Part>) -> Dataset { self.0.then(operator) }
    fn apply(&self, operator: impl Operator + Clone + Send + Sync + 'static) -> Dataset { self.0.apply(operator) }
    fn sample(&self, share: f64) -> Dataset { self.0.sample(share) }
    fn reduce_by_key(
        &self,
        partitions: u32,
        fold: impl Fn(&Datum, &Datum) -> Datum + Clone + Send + Sync + 'static,
    ) -> Dataset {
        self.0.reduce_by_key(partitions, fold)
    }
    fn group_by_key(&self, partitions: u32) -> Dataset { self.0.group_by_key(partitions) }
    fn distinct(&self, partitions: u32) -> Dataset { self.0.distinct(partitions) }
    fn sort(&self) -> Dataset { self.0.sort() }
    fn join(&self, other: &Dataset, partitions: u32) -> Dataset { self.0.join(other, partitions) }
    fn repartition(&self, partitions: u32) -> Dataset { self.0.repartition(partitions) }
    fn named(&self, name: &str) -> Dataset { self.0.named(name) }
    fn duration(&self, duration: Distribution) -> Dataset { self.0.duration(duration) }
    fn sink(&self, sink: impl Into<Part>) -> Dataset { self.0.sink(sink) }
}

traits!(Error: Clone + Debug + PartialEq + Eq + Display + std::error::Error + AutoTraits);
fields!(Error { place: String, line: Option<(usize, String)>, message: String });
impl Released<Error> {
    fn new(place: impl Display, message: impl Display) -> Error { Error::new(place, message) }
}

traits!(Exploration: Clone + Debug + Default + DeserializeOwned + Serialize + Send + Sync + Unpin);
fields!(Exploration {
    runs: u64, faults_planned: u64, faults_fired: u64, kinds_fired: BTreeMap<FaultKind, u64>, jobs: u64,
    jobs_succeeded: u64, probes: BTreeMap<String, u64>, failures: Vec<Finding>
});

traits!(Explore: Clone + Send + Sync + Unpin);
impl Released<Explore> {
    fn regressions(self, folder: impl Into<PathBuf>) -> Explore { self.0.regressions(folder) }
    fn require_probe(self, probe: impl Into<String>) -> Explore { self.0.require_probe(probe) }
    fn assert(self) { self.0.assert() }
    fn new(scenario: Scenario) -> Explore { Explore::new(scenario) }
    fn registry(self, registry: Registry) -> Explore { self.0.registry(registry) }
    fn seeds(self, seeds: Range<u64>) -> Explore { self.0.seeds(seeds) }
    fn shard(self, shard: Shard) -> Explore { self.0.shard(shard) }
    fn threads(self, threads: usize) -> Explore { self.0.threads(threads) }
    fn keep_going(self, keeps_going: bool) -> Explore { self.0.keep_going(keeps_going) }
    fn check_determinism(self, checks_determinism: bool) -> Explore { self.0.check_determinism(checks_determinism) }
    fn stop_on(self, stop: Arc<AtomicBool>) -> Explore { self.0.stop_on(stop) }
    fn run(&self) -> Result<Exploration, Error> { self.0.run() }
    fn run_with(&self, on_progress: impl FnMut(&Exploration) -> Result<(), Error>) -> Result<Exploration, Error> {
        self.0.run_with(on_progress)
    }
}

traits!(Finding: Clone + Debug + Send + Sync + Unpin);
fields!(Finding { seed: u64, check: &'static str, message: String, scenario: Scenario });
impl Released<Finding> {
    fn chronicle(&self) -> Result<Option<Chronicle>, Error> { self.0.chronicle() }
    fn to_toml(&self, path: &Path) -> String { self.0.to_toml(path) }
    fn replay_command(&self, path: &Path) -> String { self.0.replay_command(path) }
    fn save(&self, path: &Path) -> Result<(), Error> { self.0.save(path) }
}

traits!(Forecast: Clone + Debug + AutoTraits);
fields!(Forecast {
    runs: u64, failed_runs: u64, span_seconds: Option<Percentiles>, worker_hours: Option<Percentiles>,
    cost: Option<Percentiles>, wasted_seconds: Option<Percentiles>, violations: Vec<(u64, Violation)>
});
impl Released<Forecast> {
    fn failure_chance(&self) -> f64 { self.0.failure_chance() }
    fn failure_chance_interval(&self) -> Range<f64> { self.0.failure_chance_interval() }
}

traits!(JobResult: Clone + Debug + AutoTraits);
fields!(JobResult {
    name: String, start: Option<Time>, end: Option<Time>, ending: Option<JobOutcome>, outputs: Vec<Output>,
    stream: Option<StreamMetrics>
});
impl Released<JobResult> {
    fn outcome(&self) -> Outcome { self.0.outcome() }
    fn records(&self) -> impl Iterator<Item = &Record> { self.0.records() }
}

traits!(Model: Send + Sync + Unpin);
fields!(Model { setup: Setup });
impl Released<Model> {
    fn task(&self, name: &str) -> Result<TaskId, Error> { self.0.task(name) }
    fn restart_set(&self, failed: TaskId, lost: &[TaskId]) -> BTreeSet<TaskId> { self.0.restart_set(failed, lost) }
    fn run(&self, scenario: &Scenario, observe: impl FnMut(&Event)) -> Result<Run, Error> {
        self.0.run(scenario, observe)
    }
    fn validate(&self, scenario: &Scenario) -> Result<(), Error> { self.0.validate(scenario) }
}

traits!(Notes: Clone + Debug + Default + PartialEq + Eq + AutoTraits);
fields!(Notes { warnings: Vec<String>, assumptions: Vec<String> });

traits!(Output: Clone + Debug + AutoTraits);
fields!(Output { vertex: VertexId, attempt: AttemptId, records: Arc<[Record]> });
impl Released<Output> {
    fn name(&self) -> String { self.0.name() }
}

traits!(Overrides: Clone + Debug + Default + PartialEq + AutoTraits);
fields!(Overrides {
    set: Vec<String>, without: Vec<String>, workers: Option<u32>, slots: Option<u32>, scale: Option<f64>,
    faults: Vec<PathBuf>
});
impl Released<Overrides> {
    fn is_empty(&self) -> bool { self.0.is_empty() }
}

traits!(Percentiles: Clone + Copy + Debug + PartialEq + AutoTraits);
fields!(Percentiles { mean: f64, min: f64, median: f64, p95: f64, max: f64 });

traits!(Run: Clone + Debug + AutoTraits);
fields!(Run {
    seed: u64, digest: u64, virtual_time: Time, events: u64, jobs: Vec<JobResult>, counts: Counts, usage: Usage,
    probes: BTreeMap<Probe, u64>, strikes: Vec<(Time, Strike)>, unfired: Vec<usize>,
    checks: Vec<(&'static str, Verdict)>, violations: Vec<Violation>, is_inconclusive: bool
});
impl Released<Run> {
    fn passed(&self) -> bool { self.0.passed() }
    fn span(&self) -> Time { self.0.span() }
    fn probe(&self, name: &str) -> u64 { self.0.probe(name) }
}

traits!(Scenario: Clone + Debug + Default + DeserializeOwned + JsonSchema + Serialize + Send + Sync + Unpin);
fields!(Scenario {
    format: u32, seed: u64, max_events: Option<u64>, cluster: ClusterSpec, network: NetworkConfig, disk: DiskConfig,
    store: StoreConfig, engine: Settings, pools: Vec<Pool>, jobs: Vec<JobSpec>, arrivals: Vec<Arrival>,
    faults: Vec<Fault>, explore: ExploreLimits, expect: Expect, registry: Registry
});
impl Released<Scenario> {
    fn chronicle(&self) -> Result<Chronicle, Error> { self.0.chronicle() }
    fn model(&self) -> Result<Model, Error> { self.0.model() }
    fn job(self, name: &str, dataset: &Dataset) -> Scenario { self.0.job(name, dataset) }
    fn explored(&self, seed: u64) -> Result<Scenario, Error> { self.0.explored(seed) }
    fn drawn(&self) -> Result<Cow<'_, Scenario>, Error> { self.0.drawn() }
    fn forecast(&self, seeds: Range<u64>, on_run: impl Fn() + Sync) -> Result<Forecast, Error> {
        self.0.forecast(seeds, on_run)
    }
    fn to_toml(&self) -> String { self.0.to_toml() }
    fn set(&self, assignment: &str) -> Result<Scenario, Error> { self.0.set(assignment) }
    fn changed(&self, overrides: &Overrides) -> Result<Scenario, Error> { self.0.changed(overrides) }
    fn source_files(&self) -> Vec<PathBuf> { self.0.source_files() }
    fn load(name: impl AsRef<Path>) -> Result<Scenario, Error> { Scenario::load(name) }
    fn load_with(name: impl AsRef<Path>, overrides: &Overrides) -> Result<Scenario, Error> {
        Scenario::load_with(name, overrides)
    }
    fn bundled(name: &str) -> Result<Scenario, Error> { Scenario::bundled(name) }
    fn parse(text: &str) -> Result<Scenario, Error> { Scenario::parse(text) }
    fn run(&self) -> Result<Run, Error> { self.0.run() }
    fn schema() -> serde_json::Value { Scenario::schema() }
    fn name(&self) -> &str { self.0.name() }
    fn notes(&self) -> &Notes { self.0.notes() }
    fn with_registry(self, registry: &Registry) -> Scenario { self.0.with_registry(registry) }
    fn shrink(&self) -> Result<Option<Finding>, Error> { self.0.shrink() }
}

traits!(Shard:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + FromStr<Err = String> + JsonSchema +
    Serialize + AutoTraits
);
impl Released<Shard> {
    const WHOLE: Shard = Shard::WHOLE;
    fn count(self) -> u64 { self.0.count() }
}

traits!(Spread: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);
fields!(Spread { count: u64, mean: Time, median: Time, p99: Time, max: Time });

traits!(StreamMetrics: Clone + Debug + PartialEq + AutoTraits);
fields!(StreamMetrics {
    records_read: u64, reprocessed_records: u64, throughput: f64, latency: Option<Spread>,
    checkpoint_duration: Option<Spread>, recovery_time: Option<Spread>
});

traits!(Usage: Clone + Copy + Debug + Default + PartialEq + AutoTraits);
fields!(Usage { worker_hours: f64, slot_seconds: f64, cost: f64, work_seconds: f64, wasted_seconds: f64 });

traits!(Violation: Clone + Debug + PartialEq + Eq + AutoTraits);
fields!(Violation { check: &'static str, message: String, event: Option<u64> });

traits!(Bundled: Clone + Copy + Debug + AutoTraits);
fields!(Bundled { name: &'static str, text: &'static str });
impl Released<Bundled> {
    fn summary(&self) -> &'static str { self.0.summary() }
}

const BUNDLED: &[Bundled] = library::BUNDLED;

fn find(name: &str) -> Result<&'static Bundled, Error> { library::find(name) }

fn scenario() -> impl Strategy<Value = Scenario> { strategy::scenario() }

fn graph() -> impl Strategy<Value = Vec<JobSpec>> { strategy::graph() }

fn cluster() -> impl Strategy<Value = ClusterSpec> { strategy::cluster() }

fn faults(scenario: &Scenario) -> impl Strategy<Value = Vec<Fault>> + use<> { strategy::faults(scenario) }
