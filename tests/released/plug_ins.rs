//! A program written against the release. It implements every method of every plug-in trait, and each is called.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use wavetank::check::{Check, Verdict, World};
use wavetank::graph::{Job, Vertex};
use wavetank::history::{Claim, Who};
use wavetank::ids::{TaskId, WorkerId};
use wavetank::operator::{Behaviour, Operator, Publication, Sink, SinkContext, Source, TaskContext, TaskError};
use wavetank::policy::{Failover, JobOrder, Offer, Placement, PoolLoad, Recovery, Request, SetProgress, Speculation};
use wavetank::sim::{StoreError, StoreOp};
use wavetank::{Event, Explore, Record, Registry, Scenario};

/// The names of the methods that have been called, on any clone of a plug-in.
#[derive(Clone, Default)]
struct Calls(Arc<Mutex<BTreeSet<&'static str>>>);

impl Calls {
    fn note(&self, method: &'static str) {
        self.0.lock().unwrap().insert(method);
    }
}

/// Ten numbers in each part.
struct Numbers(Calls);

impl Source for Numbers {
    fn read(&self, part: u32, _parts: u32) -> Vec<Record> {
        self.0.note("Source::read");
        (0..10).map(|offset| Record::new(i64::from(part) * 10 + offset, 1)).collect()
    }
}

/// Holds its records back until its input ends.
#[derive(Clone)]
struct Buffer {
    calls: Calls,
    held: Vec<Record>,
}

impl Operator for Buffer {
    fn behaviour(&self) -> Behaviour {
        self.calls.note("Operator::behaviour");
        Behaviour::Aggregate
    }

    fn open(&mut self, task: &mut TaskContext) -> Result<(), TaskError> {
        self.calls.note("Operator::open");
        task.probe("buffer-opened");
        Ok(())
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, _: &mut Vec<Record>) -> Result<(), TaskError> {
        self.calls.note("Operator::process");
        self.held.push(record);
        Ok(())
    }

    fn finish(&mut self, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        self.calls.note("Operator::finish");
        self.held.sort();
        out.append(&mut self.held);
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        self.calls.note("Operator::snapshot");
        self.held.clone()
    }

    fn restore(&mut self, state: Vec<Record>, _: &mut TaskContext) -> Result<(), TaskError> {
        self.calls.note("Operator::restore");
        self.held.extend(state);
        Ok(())
    }
}

/// In a batch job it stages a file for each partition. In a stream it adds a file at each checkpoint.
#[derive(Clone)]
struct Files {
    calls: Calls,
    publication: Publication,
    held: Vec<Record>,
}

impl Sink for Files {
    fn publication(&self) -> Publication {
        self.calls.note("Sink::publication");
        self.publication
    }

    fn recover(&mut self, _: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::recover");
        Ok(())
    }

    fn write(&mut self, records: &[Record], _: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::write");
        self.held.extend_from_slice(records);
        Ok(())
    }

    fn prepare(&mut self, store: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::prepare");
        store.put(&format!("_staging/attempt-{}", store.attempt_id()), &self.held);
        Ok(())
    }

    fn commit(&mut self, store: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::commit");
        let (partition, generation) = (store.partition(), store.generation());
        let committed = format!("_staging/{partition}.{generation}/part-{partition}");
        store.rename(&format!("_staging/attempt-{}", store.attempt_id()), &committed);
        Ok(())
    }

    fn snapshot(&mut self, checkpoint: u64, store: &mut SinkContext) -> Result<Vec<Record>, TaskError> {
        self.calls.note("Sink::snapshot");
        store.put(&format!("part-{}-{checkpoint}", store.attempt_id()), &std::mem::take(&mut self.held));
        Ok(Vec::new())
    }

    fn checkpoint_complete(&mut self, _checkpoint: u64, _: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::checkpoint_complete");
        Ok(())
    }

    fn restore(&mut self, _saved: Vec<Record>, _: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::restore");
        Ok(())
    }

    fn abort(&mut self, store: &mut SinkContext) {
        self.calls.note("Sink::abort");
        store.delete(&format!("_staging/attempt-{}", store.attempt_id()));
    }

    fn commit_job(&mut self, generations: &[u32], store: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::commit_job");
        for (partition, generation) in generations.iter().enumerate() {
            store.promote(&format!("_staging/{partition}.{generation}/"), "");
        }
        store.delete_all("_staging/");
        Ok(())
    }

    fn abort_job(&mut self, store: &mut SinkContext) {
        self.calls.note("Sink::abort_job");
        store.delete_all("_staging/");
    }

    fn on_error(&mut self, failed: StoreOp, error: StoreError, store: &mut SinkContext) -> Result<(), TaskError> {
        self.calls.note("Sink::on_error");
        if store.was_applied(&failed) { Ok(()) } else { Err(error.into()) }
    }
}

/// A simple choice for each kind of policy, and a check that tasks run only on workers that exist.
#[derive(Clone)]
struct Rules(Calls);

impl Placement for Rules {
    fn choose(&mut self, _: &Request, offers: &mut dyn Iterator<Item = Offer>) -> Option<Offer> {
        self.0.note("Placement::choose");
        offers.max_by_key(|offer| offer.free_slots)
    }
}

impl JobOrder for Rules {
    fn rank(&self, job: &Job, _: &Vertex) -> i64 {
        self.0.note("JobOrder::rank");
        job.priority.into()
    }

    fn uses_pools(&self) -> bool {
        self.0.note("JobOrder::uses_pools");
        true
    }

    fn compare_pools(&self, one: &PoolLoad, other: &PoolLoad) -> Ordering {
        self.0.note("JobOrder::compare_pools");
        one.running.cmp(&other.running)
    }
}

impl Speculation for Rules {
    fn is_enabled(&self) -> bool {
        self.0.note("Speculation::is_enabled");
        true
    }

    fn wants_progress(&self) -> bool {
        self.0.note("Speculation::wants_progress");
        true
    }

    fn note_success(&mut self, _: WorkerId) {
        self.0.note("Speculation::note_success");
    }

    fn may_copy_to(&self, _: WorkerId) -> bool {
        self.0.note("Speculation::may_copy_to");
        true
    }

    fn stragglers(&mut self, set: &SetProgress) -> Vec<TaskId> {
        self.0.note("Speculation::stragglers");
        let Some(&longest) = set.durations.iter().max() else { return Vec::new() };
        set.running.iter().filter(|running| running.elapsed > longest * 2).map(|running| running.task).collect()
    }
}

impl Failover for Rules {
    fn also_redo(&self, recovery: &Recovery, failed: &[TaskId]) -> Vec<TaskId> {
        self.0.note("Failover::also_redo");
        let Some(&task) = failed.first() else { return Vec::new() };
        recovery.graph.tasks_of(recovery.graph.vertex(task).job).collect()
    }

    fn kills_running(&self) -> bool {
        self.0.note("Failover::kills_running");
        true
    }

    fn revokes_results(&self) -> bool {
        self.0.note("Failover::revokes_results");
        true
    }
}

impl Check for Rules {
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        self.0.note("Check::observe");
        match event.claim() {
            Some(Claim::TaskLaunched { who: Who { worker, .. }, .. })
                if worker.0 as usize >= world.setup.cluster.workers.len() =>
            {
                Err(format!("there is no worker {}", worker.0))
            }
            _ => Ok(()),
        }
    }

    fn finish(&mut self, _: &World) -> Verdict {
        self.0.note("Check::finish");
        Verdict::Held
    }
}

fn registry(calls: &Calls) -> Registry {
    /// Builds a clone of the plug-in wherever a scenario names it.
    fn cloning<P: Clone>(plug_in: P) -> impl Fn(&wavetank::Part) -> Result<P, String> {
        move |part| part.no_params().map(|()| plug_in.clone())
    }
    let (rules, source_calls) = (Rules(calls.clone()), calls.clone());
    let files = |publication| Files { calls: calls.clone(), publication, held: Vec::new() };
    Registry::new()
        .source("numbers", move |_| Ok(Numbers(source_calls.clone())))
        .operator("buffer", cloning(Buffer { calls: calls.clone(), held: Vec::new() }))
        .sink("staged", cloning(files(Publication::Staged)))
        .sink("rolling", cloning(files(Publication::AtLeastOnce)))
        .placement("mine", cloning(rules.clone()))
        .job_order("mine", cloning(rules.clone()))
        .speculation("mine", cloning(rules.clone()))
        .failover("mine", cloning(rules.clone()))
        .check("workers-exist", rules)
}

const JOBS: &str = r#"
engine = { placement = "mine", job_order = "mine", speculation = "mine", failover = "mine" }

[[job]]
name = "batch"
vertex = [
  { name = "read", parallelism = 2, source = "numbers", duration = ["100ms", "1s"] },
  { name = "write", parallelism = 2, operators = ["buffer"], sink = "staged" },
  { name = "collect", source = "numbers" },
]
edge = [{ from = "read", to = "write" }]

[[job]]
name = "stream"
pool = "streams"
checkpoint = { interval = "100ms" }
vertex = [{ name = "copy", source = "numbers", splits = 4, duration = "1s", operators = ["buffer"], sink = "rolling" }]
"#;

#[test]
fn every_method_is_called_and_every_check_holds() {
    let calls = Calls::default();
    let scenario = Scenario::parse(JOBS).unwrap().with_registry(&registry(&calls));
    Explore::new(scenario).seeds(0..200).require_probe("buffer-opened").assert();
    let called = calls.0.lock().unwrap();
    assert_eq!(called.len(), 33, "{called:?}");
}
