//! A range of task ids.

use std::ops::Range;

use crate::ids::TaskId;

/// Consecutive tasks of one vertex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tasks(Range<u32>);

impl Tasks {
    pub(super) fn between(first: TaskId, end: TaskId) -> Tasks {
        Tasks(first.0..end.0)
    }

    pub fn first(&self) -> TaskId {
        TaskId(self.0.start)
    }

    /// The id after the last task's.
    pub fn end(&self) -> TaskId {
        TaskId(self.0.end)
    }
}

impl Iterator for Tasks {
    type Item = TaskId;

    fn next(&mut self) -> Option<TaskId> {
        self.0.next().map(TaskId)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for Tasks {
    fn next_back(&mut self) -> Option<TaskId> {
        self.0.next_back().map(TaskId)
    }
}

impl ExactSizeIterator for Tasks {}
