//! Attempts that hold a slot before their input is there: they wait for locations, or for their launch.

use super::Driver;
use super::books::Phase;
use crate::graph::Pattern;
use crate::history::AttemptRef;
use crate::ids::{AttemptId, EdgeId, TaskId};
use crate::message::{Cx, Order};
use crate::settings::Scheduling;

impl Driver<'_> {
    /// Answers, unless the attempt started early on purpose and all that it lacks is on its way.
    pub(super) fn handle_locate(&mut self, id: AttemptId, edge: EdgeId, cx: &mut Cx) {
        let attempt = self.attempts[id];
        let (task, is_current) = (attempt.who.task, self.is_current(&attempt));
        let listing = self.tracker.locate(edge, task);
        let may_wait = self.env.settings.scheduling == Scheduling::Lazy || self.env.regions.is_internal(edge);
        if listing.is_err() && is_current && may_wait && !self.has_idle_producer(edge, task) {
            self.agenda.makes_offers |= self.waiters.insert((task, id, Some(edge)));
        } else {
            self.waiters.remove(&(task, id, Some(edge)));
            self.roster.send(attempt.who.worker, Order::Locations { attempt: id, edge, listing }, cx);
        }
    }

    pub(super) fn handle_producing(&mut self, id: AttemptId, cx: &mut Cx) {
        let (graph, task) = (self.env.graph, self.attempts[id].who.task);
        if self.is_current(&self.attempts[id]) {
            self.tasks[task].has_open_pipes = true;
            self.wake(graph.pipelined(&graph.vertex(task).outputs).flat_map(|edge| graph.consumers(edge, task)), cx);
        }
    }

    pub(super) fn review_waiters(&mut self, task: TaskId, cx: &mut Cx) {
        let of_task = self.waiters.range((task, AttemptId(0), None)..(TaskId(task.0 + 1), AttemptId(0), None));
        of_task.copied().collect::<Vec<_>>().into_iter().for_each(|waiter| self.review(waiter, cx));
    }

    pub(super) fn review_all_waiters(&mut self, cx: &mut Cx) {
        self.waiters.clone().into_iter().for_each(|waiter| self.review(waiter, cx));
    }

    fn review(&mut self, waiter @ (task, id, edge): (TaskId, AttemptId, Option<EdgeId>), cx: &mut Cx) {
        let graph = self.env.graph;
        match edge {
            _ if !self.waiters.contains(&waiter) => {}
            Some(edge) => self.handle_locate(id, edge, cx),
            None if self.meets_input_constraint(task) => {
                self.waiters.remove(&waiter);
                self.launch(id, cx);
            }
            // It has not been launched, so it will not find out by itself that an input is gone.
            None => {
                let edges =
                    graph.blocking(&graph.vertex(task).inputs).filter(|&edge| self.has_idle_producer(edge, task));
                let producers = edges.flat_map(|edge| graph.producers(edge, task));
                let gone: Vec<TaskId> =
                    producers.filter(|&producer| self.tasks[producer].phase() == Phase::Idle).collect();
                gone.into_iter().for_each(|producer| self.hold(producer, self.env.settings.resubmit_delay, cx));
            }
        }
    }

    /// Whether `consumer` reads a task on this edge that has no output and is not going to make one.
    pub(super) fn has_idle_producer(&self, id: EdgeId, consumer: TaskId) -> bool {
        let edge = &self.env.graph.edges[id];
        let is_idle = |producer: TaskId| self.tasks[producer].phase() == Phase::Idle;
        self.tasks.has_idle_tasks(edge.from)
            && (edge.pattern == Pattern::AllToAll || self.env.graph.producers(id, consumer).any(is_idle))
    }

    pub(super) fn forget_waiter(&mut self, AttemptRef { task, attempt, .. }: AttemptRef) {
        self.waiters
            .extract_if((task, attempt, None)..=(task, attempt, Some(EdgeId(u32::MAX))), |_| true)
            .for_each(drop);
    }
}
