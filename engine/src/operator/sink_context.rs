//! A sink's view of the shared store.

use wavetank_sim::{Store, StoreError, StoreOp, Term};

use super::error::TaskError;
use crate::ids::{AttemptId, VertexId};
use crate::probe::Probe;
use crate::record::Record;
use crate::safeguard::{Safeguard, Safeguards};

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
    /// Of the driver that it works for.
    pub term: Term,
    pub safeguards: Safeguards,
}

/// A sink's view of the store. Keys are relative to the vertex's own folder, and readers see an object unless a part
/// of its key starts with `_`.
pub struct SinkContext<'a> {
    writer: Writer,
    store: &'a Store,
    folder: &'a str,
    queued: Vec<StoreOp>,
    probes: Vec<Probe>,
}

impl<'a> SinkContext<'a> {
    pub(crate) fn new(writer: Writer, store: &'a Store, folder: &'a str) -> SinkContext<'a> {
        SinkContext { writer, store, folder, queued: Vec::new(), probes: Vec::new() }
    }

    /// The operations that the sink has queued, and the probes that it has reached.
    pub(crate) fn finish(self) -> (Vec<StoreOp>, Vec<Probe>) {
        (self.queued, self.probes)
    }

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
        Record::decode(&self.store.get(&self.full_key(key))?.bytes)
    }

    /// The keys that start with `prefix`, in order.
    pub fn list(&self, prefix: &str) -> Vec<String> {
        self.store.list(&self.full_key(prefix)).map(|(key, _)| key[self.folder.len()..].to_string()).collect()
    }

    pub fn put(&mut self, key: &str, records: &[Record]) {
        let origin = self.writer.attempt.0.into();
        self.queued.push(StoreOp::Put { key: self.full_key(key), bytes: Record::encode(records), origin });
    }

    /// Creates the object if need be.
    pub fn append(&mut self, key: &str, records: &[Record]) {
        let origin = self.writer.attempt.0.into();
        self.queued.push(StoreOp::Append { key: self.full_key(key), bytes: Record::encode(records), origin });
    }

    /// Replaces `to` atomically.
    pub fn rename(&mut self, from: &str, to: &str) {
        self.queued.push(StoreOp::Rename { from: self.full_key(from), to: self.full_key(to) });
    }

    /// Gives every key under the prefix `from` the prefix `to`, unless that key is taken.
    pub fn promote(&mut self, from: &str, to: &str) {
        self.queued.push(StoreOp::Promote { from: self.full_key(from), to: self.full_key(to) });
    }

    pub fn delete(&mut self, key: &str) {
        self.queued.push(StoreOp::Delete { key: self.full_key(key) });
    }

    pub fn delete_all(&mut self, prefix: &str) {
        self.queued.push(StoreOp::DeleteAll { prefix: self.full_key(prefix) });
    }

    /// Sends an operation from [`Sink::on_error`] again.
    pub fn retry(&mut self, failed: StoreOp) {
        self.queued.push(failed);
    }

    /// Marks a rare path, for exploration to count.
    pub fn probe(&mut self, name: &'static str) {
        self.probes.push(Probe::of_plug_in(name));
    }

    /// Whether the store itself shows that an operation without a reply was applied. It cannot tell for an append.
    pub fn was_applied(&self, op: &StoreOp) -> bool {
        self.store.shows(op)
    }

    /// Counts the task's attempts within one task set only, so attempts of different sets can share a number.
    pub(super) fn number_in_set(&self) -> u32 {
        self.writer.number_in_set
    }

    pub(super) fn has_safeguard(&self, safeguard: Safeguard) -> bool {
        self.writer.safeguards.on(safeguard)
    }

    pub(super) fn reach(&mut self, probe: Probe) {
        self.probes.push(probe);
    }

    /// How the built-in sinks answer an error.
    pub(super) fn go_on_if_applied(&mut self, failed: &StoreOp, error: StoreError) -> Result<(), TaskError> {
        // What a failed clean-up leaves behind is hidden from readers.
        let is_harmless = matches!(failed, StoreOp::DeleteAll { .. });
        if !is_harmless && (error != StoreError::TimedOut || !self.was_applied(failed)) {
            return Err(error.into());
        }
        self.probes.push(Probe::STORE_REPLY_RECOVERED);
        Ok(())
    }

    fn full_key(&self, key: &str) -> String {
        format!("{}{key}", self.folder)
    }
}
