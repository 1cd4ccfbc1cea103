//! Every attempt that this driver has made, and which of them are live. A live attempt holds a slot.

use std::ops::Index;

use smallvec::SmallVec;
use wavetank_sim::Time;

use super::attempt::{Attempt, AttemptState, Invalidation};
use crate::driver::task_bitset::TaskBitSet;
use crate::graph::Tasks;
use crate::ids::{AttemptId, IdVec, TaskId, WorkerId};

pub struct Attempts {
    /// The gaps are the attempts of other drivers.
    all: Vec<Option<Attempt>>,
    live_of: IdVec<TaskId, SmallVec<[AttemptId; 2]>>,
    live_on: IdVec<WorkerId, SmallVec<[AttemptId; 4]>>,
    /// The tasks that have a live attempt.
    live_tasks: TaskBitSet,
    live_count: usize,
}

impl Attempts {
    pub fn new(tasks: usize, workers: usize) -> Attempts {
        Attempts {
            all: Vec::with_capacity(tasks),
            live_of: (0..tasks).map(|_| SmallVec::new()).collect(),
            live_on: (0..workers).map(|_| SmallVec::new()).collect(),
            live_tasks: TaskBitSet::default(),
            live_count: 0,
        }
    }

    pub fn add(&mut self, attempt: Attempt) {
        let id = attempt.who.attempt;
        assert!(id.0 as usize >= self.all.len(), "attempt ids only rise");
        self.all.resize(id.0 as usize, None);
        self.all.push(Some(attempt));
        self.live_count += 1;
        self.live_tasks.insert(attempt.who.task);
        self.live_of[attempt.who.task].push(id);
        self.live_on[attempt.who.worker].push(id);
    }

    pub fn mark_launched(&mut self, id: AttemptId, at: Time, order: u32) {
        let attempt = self.get_mut(id);
        assert_eq!(attempt.state, AttemptState::Reserved, "an attempt is launched once");
        attempt.state = AttemptState::Launched { at, order };
    }

    pub fn invalidate(&mut self, id: AttemptId, invalidation: Invalidation) {
        let attempt = self.get_mut(id);
        attempt.validity = attempt.validity.after(invalidation);
    }

    /// Returns the attempt as it was while it lived.
    pub fn end(&mut self, id: AttemptId) -> Attempt {
        let attempt = self[id];
        assert_ne!(attempt.state, AttemptState::Ended, "an attempt ends once");
        self.get_mut(id).state = AttemptState::Ended;
        self.live_count -= 1;
        self.live_on[attempt.who.worker].retain(|other| *other != id);
        self.live_of[attempt.who.task].retain(|other| *other != id);
        if self.live_of[attempt.who.task].is_empty() {
            self.live_tasks.remove(attempt.who.task);
        }
        attempt
    }

    /// In the order of their tasks.
    pub fn live(&self) -> impl Iterator<Item = &Attempt> {
        self.live_tasks.iter().flat_map(|task| self.live_of(task))
    }

    pub fn live_count(&self) -> usize {
        self.live_count
    }

    pub fn live_of(&self, task: TaskId) -> impl Iterator<Item = &Attempt> {
        self.live_of[task].iter().map(|&id| &self[id])
    }

    /// A copy of the ids, for a caller that is about to change the attempts.
    pub fn live_ids(&self, task: TaskId) -> SmallVec<[AttemptId; 2]> {
        self.live_of[task].clone()
    }

    pub fn has_live(&self, task: TaskId) -> bool {
        !self.live_of[task].is_empty()
    }

    pub fn live_among(&self, tasks: Tasks) -> impl Iterator<Item = &Attempt> {
        self.live_tasks.among(tasks).flat_map(|task| self.live_of(task))
    }

    pub fn live_on(&self, worker: WorkerId) -> &[AttemptId] {
        &self.live_on[worker]
    }

    /// This attempt and all that its task had before it.
    pub fn back_from(&self, latest: Option<AttemptId>) -> impl Iterator<Item = &Attempt> {
        std::iter::successors(latest, |&id| self[id].previous).map(|id| &self[id])
    }

    fn get_mut(&mut self, id: AttemptId) -> &mut Attempt {
        self.all[id.0 as usize].as_mut().expect("this driver launched it")
    }
}

impl Index<AttemptId> for Attempts {
    type Output = Attempt;

    fn index(&self, id: AttemptId) -> &Attempt {
        self.all[id.0 as usize].as_ref().expect("this driver launched it")
    }
}
