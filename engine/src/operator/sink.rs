//! Sinks: step-wise protocols that publish records in the shared store.
//!
//! Each step queues store operations. The engine sends them one at a time, and takes the next step when all are
//! confirmed. A crash can fall between any two, and an operation can be applied though its reply is lost.

use std::sync::Arc;

use wavetank_sim::{StoreError, StoreOp};

use super::error::TaskError;
use super::sink_context::SinkContext;
use crate::record::Record;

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
    /// For streams: records show once the checkpoint that covers them is complete, and then exactly once.
    Transactional,
    /// For streams: every record that a checkpoint covers shows, and after a failure some may show twice.
    AtLeastOnce,
}

impl Publication {
    /// Whether it commits with checkpoints, and not at the end of a task.
    pub fn is_for_streams(self) -> bool {
        matches!(self, Publication::Transactional | Publication::AtLeastOnce)
    }
}

/// Each attempt gets a fresh clone, and so does the driver for the steps of the job.
pub trait Sink {
    /// Tells the driver what is safe after a failure.
    fn publication(&self) -> Publication;

    /// Called first: the place to deal with what earlier attempts left behind. They may still be running.
    fn recover(&mut self, _store: &mut SinkContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// Takes the next batch of the task's records.
    fn write(&mut self, records: &[Record], store: &mut SinkContext) -> Result<(), TaskError>;

    /// Called after the last record. Then the attempt asks the driver whether it may commit.
    fn prepare(&mut self, _store: &mut SinkContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// Called if the driver allows it. A stream calls neither this nor `prepare`.
    fn commit(&mut self, _store: &mut SinkContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// In a stream, called at a checkpoint's barrier: the place to make all records so far durable. What it returns
    /// is saved in the checkpoint, which completes only after the queued operations have.
    fn snapshot(&mut self, _checkpoint: u64, _store: &mut SinkContext) -> Result<Vec<Record>, TaskError> {
        Ok(Vec::new())
    }

    /// In a stream, called when this checkpoint is complete, which settles all before it too. Notices come late,
    /// twice, out of order or never, but the notice of an attempt's last checkpoint does come.
    fn checkpoint_complete(&mut self, _checkpoint: u64, _store: &mut SinkContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// In a stream, called after `recover` with what `snapshot` returned for the last complete checkpoint, or with
    /// nothing. The notice of that checkpoint may or may not have come.
    fn restore(&mut self, _saved: Vec<Record>, _store: &mut SinkContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// Called if the attempt fails, is killed or may not commit. A crash skips it.
    fn abort(&mut self, _store: &mut SinkContext) {}

    /// Called on the driver when every task has committed, with each partition's generation. If the driver fails
    /// meanwhile, the next one calls it again.
    fn commit_job(&mut self, _generations: &[u32], _store: &mut SinkContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// Called on the driver when the job fails or is cancelled.
    fn abort_job(&mut self, _store: &mut SinkContext) {}

    /// Called when an operation fails. `Ok` goes on, first with any operations queued here.
    fn on_error(&mut self, _failed: StoreOp, error: StoreError, _store: &mut SinkContext) -> Result<(), TaskError> {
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

    pub(crate) fn make(&self) -> Box<dyn Sink> {
        (self.make)()
    }
}
