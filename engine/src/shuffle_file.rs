//! The names of the shuffle files on a worker's disk. The history, the messages and the shuffle all use them.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::ids::{AttemptId, TaskId, VertexId, WorkerId};

/// A file in one worker's folder on its host's disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShuffleFile {
    pub worker: WorkerId,
    pub(crate) name: FileName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub(crate) enum FileName {
    Attempt(AttemptId) = 0,
    Temporary(AttemptId) = 1,
    Partition { task: TaskId, generation: u32 } = 2,
    Shared { vertex: VertexId, number: u32 } = 3,
}

impl fmt::Display for ShuffleFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "worker-{}/", self.worker.0)?;
        match self.name {
            FileName::Attempt(attempt) => write!(f, "attempt-{}", attempt.0),
            FileName::Temporary(attempt) => write!(f, "attempt-{}.tmp", attempt.0),
            FileName::Partition { task, generation } => write!(f, "task-{}.{generation}", task.0),
            FileName::Shared { vertex, number } => write!(f, "shared-{}-{number}", vertex.0),
        }
    }
}

impl Serialize for ShuffleFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
