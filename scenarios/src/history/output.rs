//! What readers can see of a job.

use std::sync::Arc;

use wavetank_engine::Record;
use wavetank_engine::ids::{AttemptId, VertexId};

/// What one result task returned, or one object that a sink published.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    pub vertex: VertexId,
    pub attempt: AttemptId,
    pub records: Arc<[Record]>,
    pub(crate) source: Source,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Task(u32),
    Object(Box<str>),
}

impl Output {
    /// The object's name in its vertex's folder, or `part-` and the task's index.
    pub fn name(&self) -> String {
        match &self.source {
            Source::Task(index) => format!("part-{index:05}"),
            Source::Object(name) => name.to_string(),
        }
    }
}
