//! Workers join, drain and are given up.

use wavetank_sim::Incarnation;

use super::Driver;
use super::books::Life;
use crate::history::{Claim, Failure, Loss, WorkerLossCause};
use crate::ids::WorkerId;
use crate::message::{Cx, Message, Order, Token};

impl Driver<'_> {
    pub(super) fn enrol_first_workers(&mut self, cx: &mut Cx) {
        let first = self.env.cluster.workers.entries().filter(|(_, machine)| machine.is_there_from_start());
        first.for_each(|(worker, _)| self.enrol(worker, Incarnation(0), cx));
    }

    pub(super) fn handle_heartbeat(&mut self, worker: WorkerId, incarnation: Incarnation, cx: &mut Cx) {
        if self.roster.has_given_up(worker, incarnation) {
            return cx.send(worker.node(), Message::Expired(incarnation));
        }
        if let Some(member) = self.roster.get_mut(worker).filter(|member| member.incarnation == incarnation) {
            member.last_heard = cx.now();
            return;
        }
        if let Some(before) = incarnation.0.checked_sub(1) {
            self.lose_worker(worker, Incarnation(before), WorkerLossCause::Replaced, cx);
        }
        self.enrol(worker, incarnation, cx);
        self.roster.send(worker, Order::Keep(self.tracker.outputs_on(worker).cloned().collect()), cx);
    }

    fn enrol(&mut self, worker: WorkerId, incarnation: Incarnation, cx: &mut Cx) {
        cx.watch(worker.node());
        cx.record(Claim::WorkerAdded { worker, incarnation });
        self.roster.add(worker, incarnation, self.env, cx.now());
        self.exclusions.forget_worker(worker);
        self.slots.set_open(worker, true);
        self.fleet.coming.remove(&worker);
        if let Some(at) = self.env.cluster.workers[worker].leave_at {
            cx.set_timer(at - cx.now(), Token::Leave(worker));
        }
        self.note_relief(worker);
        self.agenda.makes_offers = true;
    }

    /// The worker may have nothing to do now, which matters only if it can leave.
    pub(super) fn note_relief(&mut self, worker: WorkerId) {
        if self.env.cluster.autoscale.is_some() || self.env.cluster.workers[worker].leave_at.is_some() {
            self.agenda.relieved.push(worker);
        }
    }

    /// The worker finishes what it runs and serves what it holds, but gets nothing new.
    pub(super) fn drain_worker(&mut self, worker: WorkerId, cx: &mut Cx) {
        self.roster.get_mut(worker).expect("it has just reported").is_draining = true;
        self.slots.set_open(worker, false);
        cx.record(Claim::WorkerDraining { worker });
        self.agenda.makes_offers = true;
    }

    pub(super) fn expire_silent_workers(&mut self, cx: &mut Cx) {
        for (worker, incarnation) in self.roster.silent_since(cx.now() - self.env.settings.heartbeat_timeout) {
            self.lose_worker(worker, incarnation, WorkerLossCause::TimedOut, cx);
        }
        cx.set_timer(self.env.settings.heartbeat_interval, Token::Patrol);
    }

    pub(super) fn lose_worker(
        &mut self,
        worker: WorkerId,
        incarnation: Incarnation,
        cause: WorkerLossCause,
        cx: &mut Cx,
    ) {
        let Some(member) = self.roster.give_up(worker, incarnation) else { return };
        cx.record(Claim::WorkerLost { worker, incarnation: member.incarnation, cause });
        self.slots.set_open(worker, false);
        if !self.env.settings.shuffle_storage().outlives_worker() {
            let epoch = self.tracker.epoch(cx);
            let cause = if member.is_draining { Loss::Decommissioned } else { Loss::WorkerLost };
            self.disown(worker, member.incarnation, epoch, cause, cx);
        }
        while let Some(&attempt) = self.attempts.live_on(worker).first() {
            // As in Spark, a task is not to blame if the worker's end was announced or the task never got there.
            let had_begun = matches!(self.attempts[attempt].life, Life::Launched { order, .. } if member.link.is_acknowledged(order));
            self.handle_failure(attempt, Failure::WorkerLost, had_begun && !member.is_draining, cx);
        }
        self.agenda.makes_offers = true;
    }
}
