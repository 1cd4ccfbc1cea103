//! The cluster grows and shrinks. As with Spark's dynamic allocation, a backlog asks for 1, 2, 4... more workers, up to
//! what its tasks can use, and an idle worker is retired unless it holds data that nobody else can serve.

use std::collections::BTreeSet;
use std::mem;

use super::{Driver, probe};
use crate::cluster::Autoscale;
use crate::history::{Claim, WorkerLossCause};
use crate::ids::WorkerId;
use crate::message::{Cx, Message, Token};
use crate::probe::Probe;

impl Driver<'_> {
    /// Called after each input, once the free slots have been offered.
    pub(super) fn review_fleet(&mut self, cx: &mut Cx) {
        while let Some(worker) = self.agenda.relieved.pop() {
            self.fleet.idle_since.entry(worker).and_modify(|since| *since = cx.now());
            self.review_worker(worker, cx);
        }
        let Some(autoscale) = self.env.cluster.autoscale else { return };
        if self.tasks.pending() == 0 && self.members() >= autoscale.min {
            (self.fleet.backlog_since, self.fleet.requests) = (None, 0);
            return;
        }
        let since = *self.fleet.backlog_since.get_or_insert(cx.now());
        if !mem::replace(&mut self.fleet.has_backlog_timer, true) {
            cx.set_timer(since + autoscale.backlog_timeout - cx.now(), Token::Backlog);
        }
    }

    pub(super) fn handle_backlog(&mut self, cx: &mut Cx) {
        let autoscale = self.env.cluster.autoscale.expect("it set the timer");
        self.fleet.has_backlog_timer = false;
        if self.fleet.backlog_since.take_if(|since| *since + autoscale.backlog_timeout <= cx.now()).is_none() {
            return;
        }
        self.fleet.coming.retain(|_, expected_until| cx.now() <= *expected_until);
        let size = self.members() + self.fleet.coming.len() as u32;
        let target = self.workers_needed(autoscale).min(size + (1 << self.fleet.requests.min(20))).max(autoscale.min);
        self.fleet.requests = if target > size { self.fleet.requests + 1 } else { 0 };

        let machines = self.env.cluster.workers.len() as u32;
        let in_turn = (0..machines).map(|offset| WorkerId((self.fleet.next_machine + offset) % machines));
        let spares = in_turn.filter(|&worker| self.is_spare(worker, cx) && !self.fleet.coming.contains_key(&worker));
        for worker in spares.take(target.saturating_sub(size) as usize).collect::<Vec<_>>() {
            cx.record(Claim::WorkerRequested { worker });
            cx.set_timer(autoscale.startup, Token::StartWorker(worker));
            self.fleet.coming.insert(worker, cx.now() + autoscale.startup + self.env.settings.heartbeat_interval);
            self.fleet.next_machine = worker.0 + 1;
        }
    }

    /// A request that is no longer needed when its time comes is withdrawn.
    pub(super) fn start_worker(&mut self, worker: WorkerId, cx: &mut Cx) {
        let cluster = self.env.cluster;
        if self.members() >= self.workers_needed(cluster.autoscale.expect("it made the request")) {
            self.fleet.coming.remove(&worker);
            return;
        }
        cx.start(worker.node());
        if let Some(service) = self.env.settings.shuffle_storage().service_on(cluster, cluster.workers[worker].host) {
            cx.start(service);
        }
    }

    /// Whether a region that does not fit may yet get more workers.
    pub(super) fn may_grow(&self, cx: &Cx) -> bool {
        let cluster = self.env.cluster;
        cx.now() < cluster.last_join()
            || (cluster.autoscale.is_some() && cluster.workers.ids().any(|worker| self.is_spare(worker, cx)))
    }

    fn members(&self) -> u32 {
        self.roster.count() - u32::from(self.env.cluster.local.is_some_and(|local| self.roster.get(local).is_some()))
    }

    fn is_spare(&self, worker: WorkerId, cx: &Cx) -> bool {
        self.roster.get(worker).is_none() && self.env.cluster.local != Some(worker) && !self.is_past_leaving(worker, cx)
    }

    fn is_past_leaving(&self, worker: WorkerId, cx: &Cx) -> bool {
        self.env.cluster.workers[worker].leave_at.is_some_and(|at| at <= cx.now())
    }

    fn workers_needed(&self, autoscale: Autoscale) -> u32 {
        let (pending, free) = (u64::from(self.tasks.pending()), self.slots.free());
        if pending > 0 && free >= pending && self.attempts.live_count() == 0 {
            // Slots are not what they lack, so there is no telling how many workers would do.
            return u32::MAX;
        }
        let (last, _) = self.env.cluster.ordinary_workers().next_back().expect("a cluster has a worker");
        let more = pending.saturating_sub(free).div_ceil(self.env.cluster.workers[last].slots.into());
        (self.members() + more as u32).max(autoscale.min)
    }

    pub(super) fn handle_idle_timer(&mut self, worker: WorkerId, cx: &mut Cx) {
        let since = self.fleet.idle_since.remove(&worker).expect("it set the timer");
        let is_idle = self.roster.get(worker).is_some() && self.attempts.live_on(worker).is_empty();
        match self.env.cluster.autoscale {
            Some(Autoscale { idle_timeout, .. }) if is_idle && cx.now() < since + idle_timeout => {
                self.fleet.idle_since.insert(worker, since);
                cx.set_timer(since + idle_timeout - cx.now(), Token::Idle(worker));
            }
            Some(Autoscale { min, .. })
                if is_idle && self.members() > min && self.tasks.pending() == 0 && !self.holds_data(worker) =>
            {
                self.retire(worker, cx)
            }
            _ => self.review_worker(worker, cx),
        }
    }

    /// Lets the worker go if its time is up, and otherwise sees to it that its idleness is looked at again.
    pub(super) fn review_worker(&mut self, worker: WorkerId, cx: &mut Cx) {
        let (cluster, is_leaving) = (self.env.cluster, self.is_past_leaving(worker, cx));
        let Some(member) = self.roster.get(worker).filter(|_| cluster.local != Some(worker)) else { return };
        if is_leaving && !member.is_draining {
            self.drain_worker(worker, cx);
        }
        let wait = match cluster.autoscale {
            _ if !self.attempts.live_on(worker).is_empty() => return,
            _ if is_leaving && !self.holds_data(worker) => return self.retire(worker, cx),
            Some(autoscale) => autoscale.idle_timeout,
            None if is_leaving => self.env.settings.heartbeat_interval,
            None => return,
        };
        self.fleet.idle_since.entry(worker).or_insert_with(|| {
            cx.set_timer(wait, Token::Idle(worker));
            cx.now()
        });
    }

    /// Outputs that no shuffle service would serve, or the pipes of a region that still runs.
    fn holds_data(&self, worker: WorkerId) -> bool {
        let regions = &self.env.regions;
        let running = self.attempts.live().map(|attempt| attempt.who.task).filter(|&task| !regions.is_alone(task));
        let leaders: BTreeSet<_> = running.map(|task| regions.leader(task)).collect();
        let mut latest =
            leaders.iter().flat_map(|&leader| regions.of(leader)).filter_map(|&task| self.tasks[task].latest_attempt);
        latest.any(|attempt| self.attempts[attempt].who.worker == worker)
            || (!self.env.settings.shuffle_storage().outlives_worker()
                && self.tracker.outputs_on(worker).next().is_some())
    }

    /// If the message is lost, the worker's next heartbeat makes it start again, and it is retired anew.
    fn retire(&mut self, worker: WorkerId, cx: &mut Cx) {
        let incarnation = self.roster.get(worker).expect("it is idle").incarnation;
        self.roster.give_up(worker, incarnation);
        self.slots.set_open(worker, false);
        probe(Probe::WORKER_RETIRED, cx);
        cx.record(Claim::WorkerLost { worker, incarnation, cause: WorkerLossCause::Retired });
        cx.send(worker.node(), Message::Retire(incarnation));
    }
}
