//! The map output tracker: where each finished task's blocking output lies, and the epoch that dates this knowledge.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::rc::Rc;

use wavetank_sim::Incarnation;

use crate::environment::Environment;
use crate::graph::Pattern;
use crate::history::Claim;
use crate::ids::{AttemptId, EdgeId, Epoch, IdVec, TaskId, WorkerId};
use crate::message::Cx;
use crate::shuffle::{Listing, MapStatus};

pub struct Tracker<'a> {
    env: &'a Environment<'a>,
    outputs: IdVec<TaskId, Option<Rc<MapStatus>>>,
    by_worker: BTreeSet<(WorkerId, TaskId)>,
    /// The last answer for each all-to-all edge, which is the same for all its consumers.
    answers: BTreeMap<EdgeId, Result<Rc<Listing>, TaskId>>,
    epoch: Epoch,
    is_epoch_spent: bool,
    loss_epochs: BTreeMap<(WorkerId, Incarnation), Epoch>,
}

impl<'a> Tracker<'a> {
    pub fn new(env: &'a Environment<'a>) -> Tracker<'a> {
        let (by_worker, answers, epoch, loss_epochs) = Default::default();
        Tracker {
            env,
            outputs: env.graph.per_task(|| None),
            by_worker,
            answers,
            epoch,
            is_epoch_spent: false,
            loss_epochs,
        }
    }

    /// Makes the epoch rise before it is next read, so that many changes at one instant raise it once.
    pub fn spend_epoch(&mut self) {
        self.is_epoch_spent = true;
    }

    pub fn epoch(&mut self, cx: &mut Cx) -> Epoch {
        if mem::take(&mut self.is_epoch_spent) {
            self.epoch.0 += 1;
            cx.record(Claim::EpochRaised { epoch: self.epoch });
        }
        self.epoch
    }

    pub fn output(&self, task: TaskId) -> Option<&Rc<MapStatus>> {
        self.outputs[task].as_ref()
    }

    pub fn is_registered(&self, task: TaskId, attempt: AttemptId) -> bool {
        self.output(task).is_some_and(|status| status.who.attempt == attempt)
    }

    pub fn outputs_on(&self, worker: WorkerId) -> impl Iterator<Item = &Rc<MapStatus>> {
        self.by_worker
            .range((worker, TaskId(0))..=(worker, TaskId(u32::MAX)))
            .filter_map(|&(_, task)| self.output(task))
    }

    pub fn register(&mut self, status: Rc<MapStatus>) {
        let task = status.who.task;
        self.by_worker.insert((status.who.worker, task));
        self.outputs[task] = Some(status);
    }

    pub fn unregister(&mut self, task: TaskId) -> Option<Rc<MapStatus>> {
        let status = self.outputs[task].take()?;
        self.by_worker.remove(&(status.who.worker, task));
        self.env.graph.vertex(task).outputs.iter().for_each(|edge| _ = self.answers.remove(edge));
        self.spend_epoch();
        Some(status)
    }

    /// From now on, sets up to `epoch` may register no output of this incarnation.
    pub fn fence(&mut self, worker: WorkerId, incarnation: Incarnation, epoch: Epoch) {
        self.loss_epochs.insert((worker, incarnation), epoch);
        self.spend_epoch();
    }

    pub fn is_fenced(&self, worker: WorkerId, incarnation: Incarnation, stamp: Epoch) -> bool {
        self.loss_epochs.get(&(worker, incarnation)).is_some_and(|&loss| stamp <= loss)
    }

    /// What `consumer` reads on this edge. The error is a producer without an output.
    pub fn locate(&mut self, edge: EdgeId, consumer: TaskId) -> Result<Rc<Listing>, TaskId> {
        match self.answers.get(&edge) {
            Some(Ok(listing)) => return Ok(listing.clone()),
            Some(&Err(missing)) if self.output(missing).is_none() => return Err(missing),
            _ => {}
        }
        let outputs = self.env.graph.producers(edge, consumer).map(|task| self.output(task).cloned().ok_or(task));
        let answer = outputs.collect::<Result<_, _>>().map(|outputs| Rc::new(Listing::new(self.env, edge, outputs)));
        if self.env.graph.edges[edge].pattern == Pattern::AllToAll {
            self.answers.insert(edge, answer.clone());
        }
        answer
    }
}
