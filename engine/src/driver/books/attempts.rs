//! Every attempt of the run, and which of them hold a slot.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;
use wavetank_sim::{Incarnation, Time};

use super::{Seat, Selection};
use crate::graph::Tasks;
use crate::history::AttemptRef;
use crate::ids::{AttemptId, IdVec, SetId, TaskId, WorkerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// It has a slot, but its input constraint does not hold yet.
    Reserved,
    /// With the number of the launch order on its worker's link.
    Launched {
        at: Time,
        order: u32,
    },
    Over,
}

#[derive(Clone, Copy)]
pub struct Attempt {
    pub who: AttemptRef,
    pub incarnation: Incarnation,
    pub seat: Seat,
    pub set: SetId,
    /// The task's attempt before this one.
    pub previous: Option<AttemptId>,
    pub life: Life,
    pub is_speculative: bool,
    /// Nothing that it does counts any more.
    pub is_killed: bool,
    /// Another attempt has finished its task. It runs on, but to no end.
    pub is_superseded: bool,
    /// It began before its task was rolled back.
    pub is_outdated: bool,
}

pub struct Attempts {
    /// The gaps are the attempts of other drivers.
    all: Vec<Option<Attempt>>,
    live_of: IdVec<TaskId, SmallVec<[AttemptId; 2]>>,
    live_on: IdVec<WorkerId, SmallVec<[AttemptId; 4]>>,
    /// The tasks that have a live attempt.
    busy: Selection,
    live_count: usize,
}

impl Attempts {
    pub fn new(tasks: usize, workers: usize) -> Attempts {
        Attempts {
            all: Vec::with_capacity(tasks),
            live_of: (0..tasks).map(|_| SmallVec::new()).collect(),
            live_on: (0..workers).map(|_| SmallVec::new()).collect(),
            busy: Selection::default(),
            live_count: 0,
        }
    }

    pub fn add(&mut self, attempt: Attempt) {
        let id = attempt.who.attempt;
        self.all.resize(id.0 as usize, None);
        self.all.push(Some(attempt));
        self.live_count += 1;
        self.busy.insert(attempt.who.task);
        self.live_of[attempt.who.task].push(id);
        self.live_on[attempt.who.worker].push(id);
    }

    /// Returns the attempt as it was while it lived.
    pub fn end(&mut self, id: AttemptId) -> Attempt {
        let attempt = self[id];
        self[id].life = Life::Over;
        self.live_count -= 1;
        self.live_on[attempt.who.worker].retain(|other| *other != id);
        self.live_of[attempt.who.task].retain(|other| *other != id);
        if self.live_of[attempt.who.task].is_empty() {
            self.busy.remove(attempt.who.task);
        }
        attempt
    }

    /// By task.
    pub fn live(&self) -> impl Iterator<Item = &Attempt> {
        self.busy.iter().flat_map(|task| self.live_of(task))
    }

    pub fn live_count(&self) -> usize {
        self.live_count
    }

    pub fn live_of(&self, task: TaskId) -> impl Iterator<Item = &Attempt> {
        self.live_of[task].iter().map(|&id| &self[id])
    }

    pub fn live_among(&self, tasks: Tasks) -> impl Iterator<Item = &Attempt> {
        self.busy.among(tasks).flat_map(|task| self.live_of(task))
    }

    pub fn live_on(&self, worker: WorkerId) -> &[AttemptId] {
        &self.live_on[worker]
    }

    /// This attempt and all of its task's before it.
    pub fn back_from(&self, latest: Option<AttemptId>) -> impl Iterator<Item = &Attempt> {
        std::iter::successors(latest, |&id| self[id].previous).map(|id| &self[id])
    }
}

impl Index<AttemptId> for Attempts {
    type Output = Attempt;

    fn index(&self, id: AttemptId) -> &Attempt {
        self.all[id.0 as usize].as_ref().expect("this driver launched it")
    }
}

impl IndexMut<AttemptId> for Attempts {
    fn index_mut(&mut self, id: AttemptId) -> &mut Attempt {
        self.all[id.0 as usize].as_mut().expect("this driver launched it")
    }
}
