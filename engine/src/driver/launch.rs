//! Attempts begin, are handed splits, and are killed.

use std::mem;
use std::rc::Rc;

use super::books::{Attempt, Life, Phase, Place, Seat};
use super::seating::Terms;
use super::{Driver, probe};
use crate::history::{AttemptRef, Claim, Locality};
use crate::ids::{AttemptId, TaskId};
use crate::message::{Cx, Launch, Order, Upstream};
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::settings::Scheduling;

impl Driver<'_> {
    /// Gives the region its slots and starts it, or changes nothing.
    pub(super) fn try_launch(&mut self, leader: TaskId, terms: Terms, cx: &mut Cx) -> bool {
        if self.must_wait(leader) {
            return false;
        }
        let Some(seats) = self.seat(leader, terms, cx.now()) else { return false };
        let first = cx.serials(seats.len() as u32);
        let numbered = || seats.iter().zip((first..).map(AttemptId));
        let is_lazy = self.env.settings.scheduling == Scheduling::Lazy && !self.is_streaming(leader);
        // All are reserved before any is launched, since each must be told where its pipelined producers are.
        numbered().for_each(|(&(task, seat), id)| self.reserve(task, id, seat, terms == Terms::Elsewhere));
        for ((task, _), id) in numbered() {
            if is_lazy && seats.len() > 1 {
                self.waiters.insert((*task, id, None));
                self.agenda.reviews_waiters = true;
            } else {
                self.launch(id, cx);
            }
        }
        self.join_checkpoints(leader, cx);
        self.watch_for_stragglers(cx);
        true
    }

    /// A stream, or a region of several tasks, starts anew only when its last run is over: that may still be committing.
    /// A stream also waits until the store has the checkpoint that it is to restore.
    pub(super) fn must_wait(&self, leader: TaskId) -> bool {
        let (region, stream) = (self.env.regions.of(leader), &self.jobs[self.env.graph.vertex(leader).job].stream);
        let is_running = || region.iter().any(|&task| self.attempts.live_of(task).next().is_some());
        match stream {
            Some(stream) => !stream.is_restorable(leader) || is_running(),
            None => region.len() > 1 && is_running(),
        }
    }

    /// Runs a job of one task beside the driver, if that is allowed and there is room. A retry goes to the cluster.
    pub(super) fn launch_locally(&mut self, task: TaskId, cx: &mut Cx) -> bool {
        let Some(local) = self.env.cluster.local else { return false };
        let vertex = self.env.graph.vertex(task);
        let is_whole_job =
            vertex.parallelism == 1 && vertex.is_result() && self.env.graph.jobs[vertex.job].needs.len() == 1;
        is_whole_job && self.tasks[task].launches == 0 && self.try_launch(task, Terms::Within(Place::Worker(local)), cx)
    }

    fn reserve(&mut self, task: TaskId, attempt: AttemptId, seat: Seat, is_speculative: bool) {
        let who = AttemptRef { task, attempt, worker: seat.worker };
        let (state, is_alone) = (&mut self.tasks[task], self.env.regions.is_alone(task));
        let set = state.set.expect("only a task in a set is launched");
        state.has_read = true;
        state.has_produced |= !is_alone && !self.env.graph.vertex(task).is_result();
        self.attempts.add(Attempt {
            who,
            incarnation: self.roster.get(seat.worker).expect("only members have open slots").incarnation,
            seat,
            set,
            previous: state.latest_attempt.replace(who.attempt),
            life: Life::Reserved,
            is_speculative,
            is_killed: false,
            is_superseded: false,
            is_outdated: false,
        });
        self.move_task(task, Phase::Running);
        self.agenda.stuck_since.remove(&set);
        self.pool_loads[self.sets[set].pool()] += 1;
        let mates = self.env.shares.of(task).map_or(&[][..], |share| &self.env.shares.members[share]);
        self.agenda.riders.extend(mates.iter().filter(|&&mate| self.tasks[mate].phase() == Phase::Pending));
    }

    pub(super) fn launch(&mut self, id: AttemptId, cx: &mut Cx) {
        let Attempt { who, seat, set, is_speculative, .. } = self.attempts[id];
        let (task, vertex) = (who.task, self.env.graph.vertex(who.task));
        let restore = self.rewind(task);
        let is_dealt_anew = vertex.splits.is_some() && restore.is_none() && self.tasks[task].launches > 0;
        if is_dealt_anew && self.env.on(Safeguard::ReturnSplits) {
            // The files of its earlier attempts are of no use, even of one that was dealt nothing.
            self.tasks[task].generation += 1;
            if self.splits.give_back(task) {
                probe(Probe::SPLITS_RETURNED, cx);
            }
        }
        if seat.grant != vertex.preferred_resources {
            probe(Probe::GRANTED_BELOW_PREFERRED, cx);
        }
        let (epoch, locality, upstream) = (self.sets[set].epoch, self.locality_of(who), self.upstream_of(task));
        cx.record(Claim::TaskLaunched {
            who,
            set: self.sets[set].number,
            slot: seat.slot,
            epoch,
            locality,
            speculative: is_speculative,
        });
        let state = &mut self.tasks[task];
        let launch = Launch {
            attempt: id,
            task,
            epoch,
            slot: seat.slot,
            grant: seat.grant,
            earlier_attempts: state.launches,
            number_in_set: state.launches_in_set,
            generation: state.generation,
            is_muted: vertex.is_result() && (state.is_delivered || !self.jobs.is_running(vertex.job)),
            reports_progress: self.policies.speculation.wants_progress(),
            upstream,
            restore,
        };
        state.launches += 1;
        state.launches_in_set += 1;
        let order =
            self.roster.send(who.worker, Order::Launch(Rc::new(launch)), cx).expect("only members have live attempts");
        self.attempts[id].life = Life::Launched { at: cx.now(), order };
    }

    fn locality_of(&self, who: AttemptRef) -> Locality {
        let places = self.preferred_places(who.task);
        let reached =
            places.iter().find(|&&place| place == Place::around(who.worker, place.locality(), self.env.cluster));
        reached.map_or(if places.is_empty() { Locality::NoPreference } else { Locality::Any }, |place| place.locality())
    }

    fn upstream_of(&self, consumer: TaskId) -> Vec<Upstream> {
        let graph = self.env.graph;
        let on_edge = |edge| {
            graph.producers(edge, consumer).map(move |task| {
                let latest = &self.attempts[self.tasks[task].latest_attempt.expect("a region is reserved as one")];
                Upstream {
                    edge,
                    task,
                    attempt: latest.who.attempt,
                    worker: latest.who.worker,
                    incarnation: latest.incarnation,
                }
            })
        };
        graph.pipelined(&graph.vertex(consumer).inputs).flat_map(on_edge).collect()
    }

    pub(super) fn handle_split_request(&mut self, attempt: AttemptId, cx: &mut Cx) {
        let Attempt { who, is_killed: false, .. } = self.attempts[attempt] else { return };
        self.trigger_before_split(who, cx);
        let taken = self.splits.take(who.task, self.env.cluster.workers[who.worker].host);
        if let Some((split, local)) = taken {
            cx.record(Claim::SplitAssigned { who, split, local });
        }
        self.roster.send(who.worker, Order::Split { attempt, split: taken.map(|(split, _)| split) }, cx);
    }

    pub(super) fn live_attempts(&self, task: TaskId) -> Vec<AttemptId> {
        self.attempts.live_of(task).map(|attempt| attempt.who.attempt).collect()
    }

    pub(super) fn kill_attempts(&mut self, task: TaskId, cx: &mut Cx) {
        self.live_attempts(task).into_iter().for_each(|id| self.kill(id, cx));
    }

    /// A launched attempt keeps its slot until its worker says that it has ended.
    pub(super) fn kill(&mut self, id: AttemptId, cx: &mut Cx) {
        let Attempt { who, life, is_killed: false, .. } = self.attempts[id] else { return };
        self.attempts[id].is_killed = true;
        match life {
            Life::Reserved => _ = self.end_attempt(id),
            _ => _ = self.roster.send(who.worker, Order::Kill(id), cx),
        }
        self.leave_checkpoints(who.task, cx);
    }

    /// Frees what is left in the pipes of the task's latest attempt.
    pub(super) fn close_pipes(&mut self, task: TaskId, cx: &mut Cx) {
        if mem::take(&mut self.tasks[task].has_open_pipes) {
            let latest = self.tasks[task].latest_attempt.expect("it opened them");
            self.discard_pipes(self.attempts[latest].who, cx);
        }
    }

    /// Frees the attempt's slot, and returns the attempt as it was while it lived.
    pub(super) fn end_attempt(&mut self, id: AttemptId) -> Attempt {
        let attempt = self.attempts.end(id);
        self.slots.leave(attempt.seat);
        self.pool_loads[self.sets[attempt.set].pool()] -= 1;
        if !self.waiters.is_empty() {
            self.forget_waiter(attempt.who);
        }
        self.progress.remove(&id);
        self.note_relief(attempt.who.worker);
        self.agenda.makes_offers = true;
        attempt
    }

    /// Whether the attempt is its task's present try: not killed, and not a zombie of a set that the task has left.
    pub(super) fn is_current(&self, attempt: &Attempt) -> bool {
        !attempt.is_killed && !attempt.is_superseded && self.tasks[attempt.who.task].set == Some(attempt.set)
    }

    pub(super) fn current_attempts(&self, task: TaskId) -> usize {
        self.attempts.live_of(task).filter(|attempt| self.is_current(attempt)).count()
    }
}
