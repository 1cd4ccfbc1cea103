//! One streaming job's checkpoints: those that are pending, and the last one that every task acknowledged.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use wavetank_sim::Time;

use super::{Checkpoint, Handle};
use crate::history::AttemptRef;
use crate::ids::{AttemptId, TaskId};
use crate::message::{Restore, Saved};
use crate::state::TaskState;

pub struct Pending {
    pub id: u64,
    pub began: Time,
    /// It is the last checkpoint of its regions.
    pub is_closing: bool,
    pub halts: bool,
    /// By their leaders. The job's other regions keep the state that they have.
    pub regions: Vec<TaskId>,
    /// Each with the splits that it had been given at the trigger.
    pub members: Vec<(AttemptRef, Vec<u32>)>,
    pub unsaved: BTreeSet<AttemptId>,
}

#[derive(Default)]
pub struct StreamRecord {
    /// It may still be on its way to the store, and then it can neither be aborted nor be restored.
    pub latest: Checkpoint,
    /// The last checkpoint that the store has confirmed, and the last that was triggered.
    pub stored: u64,
    pub triggered: u64,
    /// What a savepoint has left to each task.
    pub inherited: BTreeMap<TaskId, Rc<TaskState>>,
    /// In the order they were triggered.
    pub pending: VecDeque<Pending>,
    pub storing: VecDeque<Pending>,
    /// The regions that take part in checkpoints, with how many of their tasks still have records to pass on.
    pub running: BTreeMap<TaskId, usize>,
    /// Those of them that wait for their closing checkpoint.
    pub ripe: BTreeSet<TaskId>,
    /// When the next periodic checkpoint may begin, and the timer that is set for it.
    pub due: Time,
    pub timer: Option<Time>,
}

impl StreamRecord {
    pub fn new(latest: Checkpoint, inherited: BTreeMap<TaskId, Rc<TaskState>>) -> StreamRecord {
        StreamRecord { stored: latest.id, triggered: latest.id, latest, inherited, ..StreamRecord::default() }
    }

    pub fn is_restorable(&self, task: TaskId) -> bool {
        self.latest.handles.get(&task).is_none_or(|handle| handle.checkpoint <= self.stored)
    }

    /// Where the task starts from, and the splits that it has there.
    pub fn restore(&self, task: TaskId, heeds_checkpoints: bool) -> (Restore, Vec<u32>) {
        let (from, splits) = match self.latest.handles.get(&task).filter(|_| heeds_checkpoints) {
            Some(handle) => (Saved::Checkpoint(handle.checkpoint, handle.attempt), handle.splits.clone()),
            None => {
                let state = self.inherited.get(&task).cloned().unwrap_or_default();
                let parts = state.cursors.iter().flatten().map(|cursor| cursor.part).collect();
                (Saved::Initial(state), parts)
            }
        };
        (Restore { origin: Time::from_nanos(self.latest.origin), from }, splits)
    }

    /// Makes a fully acknowledged checkpoint the latest.
    pub fn advance(&mut self, checkpoint: Pending) {
        self.latest.id = checkpoint.id;
        for (who, splits) in &checkpoint.members {
            let handle = Handle { checkpoint: checkpoint.id, attempt: who.attempt, splits: splits.clone() };
            self.latest.handles.insert(who.task, handle);
        }
        if checkpoint.is_closing {
            checkpoint.regions.iter().for_each(|&leader| _ = self.withdraw(leader));
        }
        self.storing.push_back(checkpoint);
    }

    /// Returns whether the region took part in checkpoints until now.
    pub fn withdraw(&mut self, leader: TaskId) -> bool {
        self.ripe.remove(&leader);
        self.running.remove(&leader).is_some()
    }
}
