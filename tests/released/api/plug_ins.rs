//! Operators, policies and checks, and what they are handed.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wavetank::check::{Check, Verdict, World};
use wavetank::graph::{Pool, Regions, Vertex, Workload};
use wavetank::ids::{AttemptId, TaskId, VertexId, WorkerId};
use wavetank::operator::{
    Behaviour, Operator, Publication, Sink, SinkContext, Source, TaskContext, TaskError, TaskMetrics,
};
use wavetank::policy::{
    Failover, JobOrder, Offer, Placement, PoolLoad, Progress, Recovery, Request, RunningTask, SetProgress, Speculation,
};
use wavetank::sim::{HostId, Store, StoreOp, Stream};
use wavetank::{Datum, Part, Record, Registry, Setup, Time, operator};

use super::{AutoTraits, Minimal, Released, any};

traits!(Behaviour: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);
variants!(Behaviour { PerRecord, Aggregate, Combine(&'static str), KeyOrder, OrderSensitive, Random });

impl Operator for Minimal {
    fn behaviour(&self) -> Behaviour { any() }
    fn process(&mut self, _: Record, _: &mut TaskContext<'_>, _: &mut Vec<Record>) -> Result<(), TaskError> { any() }
}
const _: Option<&dyn Operator> = None;

traits!(Publication: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);
variants!(Publication { Staged, Idempotent, Direct, Transactional, AtLeastOnce });
impl Released<Publication> {
    fn is_for_streams(self) -> bool { self.0.is_for_streams() }
}

impl Sink for Minimal {
    fn publication(&self) -> Publication { any() }
    fn write(&mut self, _: &[Record], _: &mut SinkContext<'_>) -> Result<(), TaskError> { any() }
}
const _: Option<&dyn Sink> = None;

traits!(SinkContext<'static>: AutoTraits);
impl Released<SinkContext<'_>> {
    fn partition(&self) -> u32 { self.0.partition() }
    fn attempt_id(&self) -> u32 { self.0.attempt_id() }
    fn generation(&self) -> u32 { self.0.generation() }
    fn get(&self, key: &str) -> Option<Vec<Record>> { self.0.get(key) }
    fn list(&self, prefix: &str) -> Vec<String> { self.0.list(prefix) }
    fn put(&mut self, key: &str, records: &[Record]) { self.0.put(key, records) }
    fn append(&mut self, key: &str, records: &[Record]) { self.0.append(key, records) }
    fn rename(&mut self, from: &str, to: &str) { self.0.rename(from, to) }
    fn promote(&mut self, from: &str, to: &str) { self.0.promote(from, to) }
    fn delete(&mut self, key: &str) { self.0.delete(key) }
    fn delete_all(&mut self, prefix: &str) { self.0.delete_all(prefix) }
    fn retry(&mut self, failed: StoreOp) { self.0.retry(failed) }
    fn probe(&mut self, name: &'static str) { self.0.probe(name) }
    fn was_applied(&self, op: &StoreOp) -> bool { self.0.was_applied(op) }
}

impl Source for Minimal {
    fn read(&self, _: u32, _: u32) -> Vec<Record> { any() }
}
const _: Option<&dyn Source> = None;

traits!(TaskContext<'static>: Unpin);
impl<'a> Released<TaskContext<'a>> {
    fn vertex(&self) -> &'a str { self.0.vertex() }
    fn partition(&self) -> u32 { self.0.partition() }
    fn parallelism(&self) -> u32 { self.0.parallelism() }
    fn attempt_id(&self) -> AttemptId { self.0.attempt_id() }
    fn attempt_number(&self) -> u32 { self.0.attempt_number() }
    fn is_local(&self) -> bool { self.0.is_local() }
    fn input(&self) -> usize { self.0.input() }
    fn metrics(&self) -> &TaskMetrics { self.0.metrics() }
    fn config(&self, key: &str) -> Option<&'a str> { self.0.config(key) }
    fn task_random(&self, purpose: &str) -> Stream { self.0.task_random(purpose) }
    fn attempt_random(&self, purpose: &str) -> Stream { self.0.attempt_random(purpose) }
    fn on_completion(&mut self, callback: impl FnOnce(&TaskContext<'_>) -> Result<(), TaskError> + 'static) {
        self.0.on_completion(callback)
    }
    fn probe(&mut self, name: &'static str) { self.0.probe(name) }
}

traits!(TaskError:
    Clone + Debug + PartialEq + Eq + Hash + DeserializeOwned + Display + From<std::fmt::Error> + Serialize + AutoTraits
);
impl Released<TaskError> {
    fn new(message: impl AsRef<str>) -> TaskError { TaskError::new(message) }
}

traits!(TaskMetrics: Clone + Debug + Default + PartialEq + Eq + Hash + Serialize + AutoTraits);
fields!(TaskMetrics {
    records_read: u64, records_written: u64, bytes_fetched: u64, bytes_written: u64, fetch_time: Time,
    compute_time: Time, write_time: Time, commit_time: Time
});

fn is_published(key: &str) -> bool { operator::is_published(key) }

fn output_folder(vertex: VertexId) -> String { operator::output_folder(vertex) }

impl Failover for Minimal {
    fn also_redo(&self, _: &Recovery<'_>, _: &[TaskId]) -> Vec<TaskId> { any() }
}
const _: Option<&dyn Failover> = None;

impl JobOrder for Minimal {}
const _: Option<&dyn JobOrder> = None;

traits!(Offer: Clone + Copy + Debug + PartialEq + AutoTraits);
fields!(Offer { worker: WorkerId, host: HostId, rack: u32, slots: u32, free_slots: u32, speed: f64 });

impl Placement for Minimal {
    fn choose(&mut self, _: &Request<'_>, _: &mut dyn Iterator<Item = Offer>) -> Option<Offer> { any() }
}
const _: Option<&dyn Placement> = None;

traits!(PoolLoad<'static>: AutoTraits);
fields!(PoolLoad<'static> { pool: &'static Pool, running: u32 });

traits!(Progress: Clone + Copy + Debug + AutoTraits);
fields!(Progress { share: f64, after: Time });

traits!(Recovery<'static>: Send + Sync + Unpin);
fields!(Recovery<'static> { graph: &'static Workload, regions: &'static Regions });

traits!(Request<'static>: Send + Sync + Unpin);
fields!(Request<'static> { vertex: &'static Vertex, partition: u32, earlier_attempts: u32, now: Time });
impl Released<Request<'_>> {
    fn random(&self) -> Stream { self.0.random() }
}

traits!(RunningTask: Clone + Copy + Debug + AutoTraits);
fields!(RunningTask { task: TaskId, worker: WorkerId, elapsed: Time, progress: Option<Progress> });

traits!(SetProgress<'static>: AutoTraits);
fields!(SetProgress<'static> {
    tasks: usize, durations: &'static [Time], running: &'static [RunningTask], copies: usize, slots: usize
});

impl Speculation for Minimal {
    fn stragglers(&mut self, _: &SetProgress<'_>) -> Vec<TaskId> { any() }
}
const _: Option<&dyn Speculation> = None;

traits!(Datum:
    Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Display + From<&'static str> +
    From<String> + From<Vec<Datum>> + From<i64> + Serialize + AutoTraits
);
variants!(Datum { Int(i64), Text(Arc<str>), List(Arc<[Datum]>) });
impl Released<Datum> {
    fn as_int(&self) -> Option<i64> { self.0.as_int() }
    fn as_text(&self) -> Option<&str> { self.0.as_text() }
    fn as_list(&self) -> Option<&[Datum]> { self.0.as_list() }
}

traits!(Part:
    Clone + Debug + PartialEq + DeserializeOwned + Display + From<&'static str> + JsonSchema + Serialize + AutoTraits
);
impl Released<Part> {
    fn named(name: &str) -> Part { Part::named(name) }
    fn keyed(name: &str, value: impl Into<serde_json::Value>) -> Part { Part::keyed(name, value) }
    fn with(self, key: &str, value: impl Into<serde_json::Value>) -> Part { self.0.with(key, value) }
    fn get(&self, key: &str) -> Option<&serde_json::Value> { self.0.get(key) }
    fn is(&self, name: &str) -> bool { self.0.is(name) }
    fn params<T: DeserializeOwned>(&self) -> Result<T, String> { self.0.params() }
    fn no_params(&self) -> Result<(), String> { self.0.no_params() }
}

traits!(Record:
    Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Display + Serialize + AutoTraits
);
all_fields!(Record { key: Datum, value: Datum });
impl Released<Record> {
    fn new(key: impl Into<Datum>, value: impl Into<Datum>) -> Record { Record::new(key, value) }
    fn decode(bytes: &[u8]) -> Option<Vec<Record>> { Record::decode(bytes) }
}

traits!(Registry: Clone + Debug + Default + Send + Sync + Unpin);
impl Released<Registry> {
    fn new() -> Registry { Registry::new() }
    fn operator<P: Operator + Clone + Send + Sync + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.operator(name, build)
    }
    fn source<P: Source + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.source(name, build)
    }
    fn sink<P: Sink + Clone + Send + Sync + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.sink(name, build)
    }
    fn placement<P: Placement + Clone + Send + Sync + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.placement(name, build)
    }
    fn job_order<P: JobOrder + Clone + Send + Sync + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.job_order(name, build)
    }
    fn speculation<P: Speculation + Clone + Send + Sync + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.speculation(name, build)
    }
    fn failover<P: Failover + Clone + Send + Sync + 'static>(
        self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        self.0.failover(name, build)
    }
    fn check(self, name: &'static str, check: impl Check + Clone + Send + Sync + 'static) -> Registry {
        self.0.check(name, check)
    }
    fn merge(self, other: &Registry) -> Registry { self.0.merge(other) }
}

impl Check for Minimal {}
const _: Option<&dyn Check> = None;

traits!(Verdict: Clone + Debug + PartialEq + Eq + From<Result<(), String>> + AutoTraits);
variants!(Verdict { Held, Broken(String), Skipped(String) });

traits!(World<'static>: Unpin);
fields!(World<'static> { setup: &'static Setup, seed: u64 });
impl Released<World<'_>> {
    fn store(&self) -> &Store { self.0.store() }
}
