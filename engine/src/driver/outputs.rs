//! Outputs are lost, disowned and released.

use wavetank_sim::Incarnation;

use super::books::Phase;
use super::{Driver, probe};
use crate::graph::Pattern;
use crate::history::{AttemptRef, Claim, Loss};
use crate::ids::{EdgeId, Epoch, TaskId, VertexId, WorkerId};
use crate::message::{Cx, Order};
use crate::probe::Probe;

impl Driver<'_> {
    pub(super) fn declare_outputs_lost(&mut self, worker: WorkerId, cx: &mut Cx) {
        if let Some(incarnation) = self.roster.get(worker).map(|member| member.incarnation) {
            let epoch = self.tracker.epoch(cx);
            self.disown(worker, incarnation, epoch, Loss::Declared, cx);
        }
    }

    /// Gives up all outputs of an incarnation, and those that sets up to `epoch` have yet to report from it.
    pub(super) fn disown(
        &mut self,
        worker: WorkerId,
        incarnation: Incarnation,
        epoch: Epoch,
        cause: Loss,
        cx: &mut Cx,
    ) {
        cx.record(Claim::OutputsDisowned { worker, incarnation, epoch, cause });
        self.tracker.fence(worker, incarnation, epoch);
        let outputs = self.tracker.outputs_on(worker).filter(|status| status.incarnation <= incarnation);
        self.lose_outputs(outputs.map(|status| status.who.task).collect(), cause, cx);
    }

    /// Does so for every worker that has outputs on this one's host.
    pub(super) fn disown_host(&mut self, neighbour: WorkerId, epoch: Epoch, cx: &mut Cx) {
        let cluster = self.env.cluster;
        for &worker in
            cluster.hosts.get(cluster.workers[neighbour].host.index()).into_iter().flat_map(|host| &host.workers)
        {
            let incarnation = self.tracker.outputs_on(worker).map(|status| status.incarnation).max();
            if let Some(incarnation) = incarnation.filter(|&it| !self.tracker.is_fenced(worker, it, epoch)) {
                self.disown(worker, incarnation, epoch, Loss::FetchFailed, cx);
            }
        }
    }

    pub(super) fn lose_outputs(&mut self, mut tasks: Vec<TaskId>, cause: Loss, cx: &mut Cx) {
        tasks.retain(|&task| self.unregister(task, cause, cx));
        tasks.iter().for_each(|&task| self.move_task(task, Phase::Idle));
        // Backwards, since each one that rejoins its set goes to the front.
        tasks.into_iter().rev().for_each(|task| self.replace_if_awaited(task, cause, cx));
    }

    /// Returns whether the task had an output.
    pub(super) fn unregister(&mut self, task: TaskId, cause: Loss, cx: &mut Cx) -> bool {
        let Some(status) = self.tracker.unregister(task) else { return false };
        cx.record(Claim::OutputLost { who: status.who, cause });
        let is_fault = matches!(cause, Loss::WorkerLost | Loss::FetchFailed | Loss::Declared);
        self.tasks[task].lost_output = is_fault.then_some(status.who.attempt);
        self.discard_files(status.who);
        self.agenda.reviews_waiters = true;
        true
    }

    pub(super) fn discard_files(&mut self, who: AttemptRef) {
        self.agenda.releases.entry(who.worker).or_default().push(who.attempt);
    }

    pub(super) fn discard_pipes(&mut self, who: AttemptRef, cx: &mut Cx) {
        let graph = self.env.graph;
        if graph.pipelined(&graph.vertex(who.task).outputs).next().is_some() {
            self.roster.send(who.worker, Order::ReleasePipes(who.attempt), cx);
        }
    }

    /// Consumers that are already under way find the loss out for themselves, as in Spark, and may never need to.
    fn replace_if_awaited(&mut self, task: TaskId, cause: Loss, cx: &mut Cx) {
        let (graph, vertex) = (self.env.graph, self.env.graph.vertex(task));
        let can_rejoin = cause != Loss::Released
            && !self.policies.failover.kills_running()
            && self.env.regions.is_alone(task)
            && !vertex.is_indeterminate;
        let ran_in = self.tasks[task].latest_attempt.map(|attempt| self.attempts[attempt].set);
        if let Some(set) = self.sets.open(graph.vertex_id(task)).filter(|&set| can_rejoin && ran_in == Some(set)) {
            probe(Probe::RESUBMITTED_IN_SET, cx);
            self.adopt(task, set);
            self.sets[set].members.push(task);
            return self.enqueue(task, true, cx);
        }
        let is_awaited = graph.blocking(&vertex.outputs).any(|edge| match graph.edges[edge].pattern {
            Pattern::AllToAll => self.tasks[graph.edges[edge].to].waiting() > 0,
            Pattern::Pointwise => {
                graph.consumers(edge, task).any(|consumer| self.tasks[consumer].phase() == Phase::Waiting)
            }
        });
        if is_awaited || (vertex.is_goal && self.jobs.is_running(vertex.job)) {
            self.hold(task, self.env.settings.resubmit_delay, cx);
        }
    }

    /// Frees the inputs of a finished task that no other has yet to read.
    pub(super) fn release_consumed_inputs(&mut self, consumer: TaskId, cx: &mut Cx) {
        let graph = self.env.graph;
        let is_complete = self.tasks.is_complete(graph.vertex_id(consumer));
        let edges = graph.blocking(&graph.vertex(consumer).inputs);
        let read = edges.filter(|&edge| is_complete || graph.edges[edge].pattern == Pattern::Pointwise);
        let consumed = read.flat_map(|edge| self.inputs_to_release(edge, consumer)).collect();
        self.lose_outputs(consumed, Loss::Released, cx);
    }

    fn inputs_to_release(&self, edge: EdgeId, consumer: TaskId) -> impl Iterator<Item = TaskId> {
        let graph = self.env.graph;
        let (from, is_done) = (graph.edges[edge].from, |task: TaskId| self.tasks[task].phase() == Phase::Done);
        graph.producers(edge, consumer).filter(move |&producer| {
            let has_been_read = |edge| match graph.edges[edge].pattern {
                Pattern::AllToAll => self.tasks.is_complete(graph.edges[edge].to),
                Pattern::Pointwise => graph.consumers(edge, producer).rev().all(is_done),
            };
            !self.is_persistent(from) && graph.blocking(&graph.vertices[from].outputs).all(has_been_read)
        })
    }

    pub(super) fn is_persistent(&self, vertex: VertexId) -> bool {
        !self.tasks[vertex].is_released && self.env.graph.is_persistent(vertex)
    }

    pub(super) fn release_vertex(&mut self, vertex: VertexId, cx: &mut Cx) {
        let vertex = &self.env.graph.vertices[vertex];
        if self.env.graph.writes_files(vertex) {
            self.lose_outputs(vertex.tasks().collect(), Loss::Released, cx);
        }
    }
}
