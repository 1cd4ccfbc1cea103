//! Sinks: step-wise protocols that publish records in the shared store.
//!
//! Each step queues store operations. The engine sends them one at a time, and takes the next step when all are
//! confirmed. A crash can fall between any two, and an operation can be applied though its reply is lost.

use std::collections::VecDeque;
use std::sync::Arc;

use wavetank_sim::{Store, StoreError, StoreOp};

use super::TaskError;
use crate::history::Claim;
use crate::ids::{AttemptId, VertexId};
use crate::message::{Cx, Token};
use crate::probe::Probe;
use crate::record::Record;
use crate::safeguard::Safeguards;

/// What a task's commit means for readers. It tells the driver what is safe after a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Publication {
    /// Nothing shows before [`Sink::commit_job`]. A commit can be repeated, and is void once its generation is over.
    Staged,
    /// The commit publishes, and a second commit of the same records does no harm.
    Idempotent,
    /// The commit publishes and must not be repeated, so losing the attempt that holds it fails the job.
    Direct,
}

type Step = Result<(), TaskError>;

/// Each attempt gets a fresh clone, and so does the driver for the steps of the job.
pub trait Sink {
    fn publication(&self) -> Publication;

    /// Called first: the place to deal with what earlier attempts left behind. They may still be running.
    fn recover(&mut self, _store: &mut SinkContext) -> Step {
        Ok(())
    }

    fn write(&mut self, records: &[Record], store: &mut SinkContext) -> Step;

    /// Called after the last record. Then the attempt asks the driver whether it may commit.
    fn prepare(&mut self, _store: &mut SinkContext) -> Step {
        Ok(())
    }

    fn commit(&mut self, store: &mut SinkContext) -> Step;

    /// Called if the attempt fails, is killed or may not commit. A crash skips it.
    fn abort(&mut self, _store: &mut SinkContext) {}

    /// Called on the driver when every task has committed, with each partition's generation.
    fn commit_job(&mut self, _generations: &[u32], _store: &mut SinkContext) -> Step {
        Ok(())
    }

    /// Called on the driver when the job fails or is cancelled.
    fn abort_job(&mut self, _store: &mut SinkContext) {}

    /// Called when an operation fails. `Ok` goes on, first with any operations queued here.
    fn on_error(&mut self, _failed: StoreOp, error: StoreError, _store: &mut SinkContext) -> Step {
        Err(error.into())
    }
}

/// Makes a sink for each attempt.
#[derive(Clone)]
pub struct SinkFactory {
    publication: Publication,
    make: Arc<dyn Fn() -> Box<dyn Sink> + Send + Sync>,
}

impl SinkFactory {
    pub fn new(sink: impl Sink + Clone + Send + Sync + 'static) -> SinkFactory {
        SinkFactory { publication: sink.publication(), make: Arc::new(move || Box::new(sink.clone())) }
    }

    pub fn publication(&self) -> Publication {
        self.publication
    }
}

/// The prefix of every key that a vertex's sink writes.
pub fn output_folder(vertex: VertexId) -> String {
    format!("output-{}/", vertex.0)
}

/// Readers see an object unless a part of its key starts with `_`.
pub fn is_published(key: &str) -> bool {
    !key.split('/').any(|part| part.starts_with('_'))
}

/// On whose behalf a sink runs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Writer {
    pub vertex: VertexId,
    pub partition: u32,
    pub attempt: AttemptId,
    pub number_in_set: u32,
    pub generation: u32,
    pub safeguards: Safeguards,
}

/// A sink's view of the store. Keys are relative to the vertex's own folder, and readers see an object unless a part
/// of its key starts with `_`.
pub struct SinkContext<'a> {
    pub(crate) writer: Writer,
    store: &'a Store,
    folder: &'a str,
    queued: Vec<StoreOp>,
    pub(crate) probes: Vec<Probe>,
}

impl SinkContext<'_> {
    pub fn partition(&self) -> u32 {
        self.writer.partition
    }

    /// Unique in the run.
    pub fn attempt_id(&self) -> u32 {
        self.writer.attempt.0
    }

    /// Rises when what earlier attempts of the task committed no longer counts.
    pub fn generation(&self) -> u32 {
        self.writer.generation
    }

    /// The records of an object as it is now. Queued operations have not happened yet.
    pub fn get(&self, key: &str) -> Option<Vec<Record>> {
        Record::decode(&self.store.get(&self.full(key))?.bytes)
    }

    /// The keys that start with `prefix`, in order.
    pub fn list(&self, prefix: &str) -> Vec<String> {
        self.store.list(&self.full(prefix)).map(|(key, _)| key[self.folder.len()..].to_string()).collect()
    }

    pub fn put(&mut self, key: &str, records: &[Record]) {
        let origin = self.writer.attempt.0.into();
        self.queued.push(StoreOp::Put { key: self.full(key), bytes: Record::encode(records), origin });
    }

    /// Creates the object if need be.
    pub fn append(&mut self, key: &str, records: &[Record]) {
        let origin = self.writer.attempt.0.into();
        self.queued.push(StoreOp::Append { key: self.full(key), bytes: Record::encode(records), origin });
    }

    /// Replaces `to` atomically.
    pub fn rename(&mut self, from: &str, to: &str) {
        self.queued.push(StoreOp::Rename { from: self.full(from), to: self.full(to) });
    }

    /// Gives every key under the prefix `from` the prefix `to`, unless that key is taken.
    pub fn promote(&mut self, from: &str, to: &str) {
        self.queued.push(StoreOp::Promote { from: self.full(from), to: self.full(to) });
    }

    pub fn delete(&mut self, key: &str) {
        self.queued.push(StoreOp::Delete { key: self.full(key) });
    }

    pub fn delete_all(&mut self, prefix: &str) {
        self.queued.push(StoreOp::DeleteAll { prefix: self.full(prefix) });
    }

    /// Sends an operation from [`Sink::on_error`] again.
    pub fn retry(&mut self, failed: StoreOp) {
        self.queued.push(failed);
    }

    /// Marks a rare path, for exploration to count.
    pub fn probe(&mut self, name: &'static str) {
        self.probes.push(Probe(name.into()));
    }

    pub(crate) fn store(&self) -> &Store {
        self.store
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.folder)
    }
}

/// One sink at work, with the operations that it has queued. The first of them is under way.
pub(crate) struct SinkRun {
    sink: Box<dyn Sink>,
    writer: Writer,
    folder: String,
    token: Token,
    queue: VecDeque<StoreOp>,
}

impl SinkRun {
    /// Replies from the store come back with `token`.
    pub fn new(factory: &SinkFactory, writer: Writer, token: Token) -> SinkRun {
        SinkRun { sink: (factory.make)(), writer, folder: output_folder(writer.vertex), token, queue: VecDeque::new() }
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Takes a step. What it queues goes before all else, so no operation may be under way.
    pub fn step(&mut self, cx: &mut Cx, step: impl FnOnce(&mut dyn Sink, &mut SinkContext) -> Step) -> Step {
        let (writer, folder) = (self.writer, &self.folder);
        let mut context = SinkContext { writer, store: cx.store(), folder, queued: Vec::new(), probes: Vec::new() };
        let result = step(self.sink.as_mut(), &mut context);
        let SinkContext { queued, probes, .. } = context;
        probes.into_iter().for_each(|probe| cx.record(Claim::Probe { probe }));
        match result {
            Ok(()) => queued.into_iter().rev().for_each(|op| self.queue.push_front(op)),
            Err(_) => self.queue.clear(),
        }
        if let Some(op) = self.queue.front() {
            cx.store_op(op.clone(), self.token);
        }
        result
    }

    /// Takes a step that cannot fail.
    pub fn clean_up(&mut self, cx: &mut Cx, step: impl FnOnce(&mut dyn Sink, &mut SinkContext)) {
        _ = self.step(cx, |sink, store| {
            step(sink, store);
            Ok(())
        });
    }

    pub fn handle_reply(&mut self, reply: Result<(), StoreError>, cx: &mut Cx) -> Step {
        let op = self.queue.pop_front().expect("a reply answers an operation");
        self.step(cx, |sink, store| reply.or_else(|error| sink.on_error(op, error, store)))
    }

    /// Drops the operations that have not been sent.
    pub fn cut_short(&mut self) {
        self.queue.truncate(1);
    }
}
