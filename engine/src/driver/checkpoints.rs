//! The checkpoint coordinator. It triggers barriers at the sources, collects each task's word that its state is saved,
//! writes the checkpoint to the journal, and only then tells the sinks.
//!
//! Regions share no channel, so a checkpoint takes new state from those that run and carries over the state of the rest.
//! A region ends with a closing checkpoint: when all its tasks have passed on their last record, or when the job stops.

use std::collections::BTreeSet;

use wavetank_sim::{StoreOp, Time};

use super::books::{Checkpoint, Entry, Pending, StreamRecord};
use super::{Driver, probe};
use crate::graph::Streaming;
use crate::history::{AttemptRef, CheckpointAbortCause, Claim};
use crate::ids::{AttemptId, JobId, TaskId};
use crate::message::{CheckpointOrder, Cx, Message, Order, Restore, Token};
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::state::checkpoints_folder;

impl Pending {
    fn trigger(&self) -> CheckpointOrder {
        CheckpointOrder::Trigger { checkpoint: self.id, halts: self.halts }
    }
}

impl<'a> Driver<'a> {
    pub(super) fn is_streaming(&self, task: TaskId) -> bool {
        self.env.graph.stream_of(self.env.graph.vertex(task)).is_some()
    }

    fn checkpointing(&self, job: JobId) -> &'a Streaming {
        self.env.graph.jobs[job].stream.as_ref().expect("it is a stream")
    }

    /// The task's job, if that is a stream and still runs.
    fn running_stream(&mut self, task: TaskId) -> Option<(JobId, &mut StreamRecord)> {
        let job = Some(self.env.graph.vertex(task).job).filter(|&job| self.jobs.is_running(job))?;
        Some((job, self.jobs[job].stream.as_mut()?))
    }

    fn stream(&mut self, job: JobId) -> &mut StreamRecord {
        self.jobs[job].stream.as_mut().expect("it was submitted as a stream")
    }

    /// Takes a task of a stream back to its last checkpoint.
    pub(super) fn rewind(&mut self, task: TaskId) -> Option<Restore> {
        let heeds_checkpoints = self.env.on(Safeguard::RestoreOnFailover) || self.tasks[task].launches == 0;
        let (restore, splits) = self.running_stream(task)?.1.restore(task, heeds_checkpoints);
        self.splits.restore(task, splits);
        Some(restore)
    }

    pub(super) fn join_checkpoints(&mut self, leader: TaskId, cx: &mut Cx) {
        let (tasks, settings) =
            (self.env.regions.of(leader).len(), self.env.graph.stream_of(self.env.graph.vertex(leader)));
        let Some(((job, stream), settings)) = self.running_stream(leader).zip(settings) else { return };
        if stream.running.is_empty() {
            // As in Flink, the clock starts once the tasks have their state, and the pause is the least interval.
            let loading = if stream.stored > 0 { settings.restore_time } else { Time::ZERO };
            stream.due = cx.now() + loading + settings.interval.unwrap_or_default().max(settings.min_pause);
        }
        stream.running.insert(leader, tasks);
        stream.ripe.extend(stream.latest.is_stopping.then_some(leader));
        self.agenda.streams.insert(job);
    }

    /// An attempt of the task has failed or is killed, so its region will go back.
    pub(super) fn leave_checkpoints(&mut self, task: TaskId, cx: &mut Cx) {
        let (leader, aborts) = (self.env.regions.leader(task), self.env.on(Safeguard::AbortPendingCheckpoints));
        if let Some((job, stream)) = self.running_stream(task)
            && stream.withdraw(leader)
            && (aborts || stream.pending.iter().any(|pending| pending.is_closing))
        {
            self.abort_checkpoints(job, u64::MAX, CheckpointAbortCause::TaskEnded, cx);
        }
    }

    pub(super) fn handle_drained(&mut self, id: AttemptId) {
        let attempt = self.attempts[id];
        let leader = self.env.regions.leader(attempt.who.task);
        if let Some((job, stream)) = self.running_stream(leader).filter(|_| !attempt.is_killed)
            && let Some(undrained) = stream.running.get_mut(&leader)
        {
            *undrained -= 1;
            stream.ripe.extend((*undrained == 0).then_some(leader));
            self.agenda.streams.insert(job);
        }
    }

    pub(super) fn handle_stop(&mut self, job: JobId, cx: &mut Cx) {
        let mut vertices = self.env.graph.jobs[job].vertices.iter().map(|&vertex| &self.env.graph.vertices[vertex]);
        let is_stoppable = vertices.all(|vertex| vertex.is_stoppable) && self.jobs.is_running(job);
        let Some(stream) = self.jobs[job].stream.as_mut().filter(|_| is_stoppable) else {
            return cx.record(Claim::StopRefused { job });
        };
        cx.record(Claim::JobStopping { job });
        stream.latest.is_stopping = true;
        stream.ripe.extend(stream.running.keys());
        self.agenda.streams.insert(job);
    }

    pub(super) fn handle_checkpoint_due(&mut self, job: JobId, cx: &Cx) {
        self.stream(job).timer.take_if(|timer| *timer <= cx.now());
        self.agenda.streams.insert(job);
    }

    /// Triggers a checkpoint if one is called for, or sets the timer for the next.
    pub(super) fn review_checkpoints(&mut self, job: JobId, cx: &mut Cx) {
        let (settings, is_running) = (self.checkpointing(job), self.jobs.is_running(job));
        let stream = self.stream(job);
        if !is_running || stream.running.is_empty() || stream.pending.iter().any(|pending| pending.is_closing) {
            return;
        }
        if !stream.ripe.is_empty() {
            let regions = stream.ripe.iter().copied().collect();
            self.abort_checkpoints(job, u64::MAX, CheckpointAbortCause::Subsumed, cx);
            return self.trigger(job, regions, true, cx);
        }
        let under_way = (stream.pending.len() + stream.storing.len()) as u32;
        let Some(interval) = settings.interval.filter(|_| under_way < settings.max_concurrent) else { return };
        if cx.now() >= stream.due {
            stream.due = cx.now() + interval;
            let regions = stream.running.keys().copied().collect();
            self.trigger(job, regions, false, cx);
            self.agenda.streams.insert(job);
        } else if stream.timer.is_none_or(|timer| stream.due < timer) {
            stream.timer = Some(stream.due);
            cx.set_timer(stream.due - cx.now(), Token::CheckpointDue(job));
        }
    }

    fn trigger(&mut self, job: JobId, regions: Vec<TaskId>, is_closing: bool, cx: &mut Cx) {
        let member = |&task: &TaskId| {
            let attempt = self.tasks[task].latest_attempt.expect("its region runs");
            (self.attempts[attempt].who, self.splits.taken_by(task))
        };
        let members: Vec<_> = regions.iter().flat_map(|&leader| self.env.regions.of(leader)).map(member).collect();
        let unsaved = members.iter().map(|(who, _)| who.attempt).collect();
        let stream = self.stream(job);
        stream.triggered += 1;
        let (id, halts) = (stream.triggered, stream.latest.is_stopping);
        let pending = Pending { id, began: cx.now(), is_closing, halts, regions, members, unsaved };
        cx.record(Claim::CheckpointTriggered { job, checkpoint: id, closing: is_closing });

        for who in self.unsaved_sources(&pending) {
            let is_behind = self.roster.get(who.worker).is_some_and(|member| member.link.waiting_since().is_some());
            if is_behind && self.env.on(Safeguard::BarriersFollowSplits) {
                probe(Probe::TRIGGER_QUEUED, cx);
                self.cue(who, pending.trigger(), cx);
            } else {
                cx.send(who.worker.node(), Message::CheckpointOrder(who.attempt, pending.trigger()));
            }
        }
        self.stream(job).pending.push_back(pending);
        cx.set_timer(self.env.settings.resend_after, Token::TriggerAgain(job, id));
        // Without its closing checkpoint a region cannot end, so giving that up would gain nothing.
        if !is_closing {
            cx.set_timer(self.checkpointing(job).timeout, Token::CheckpointTimeout(job, id));
        }
    }

    /// The first trigger may have been lost. This one goes over the link.
    pub(super) fn trigger_again(&mut self, job: JobId, id: u64, cx: &mut Cx) {
        let stream = self.jobs[job].stream.as_ref().filter(|_| self.jobs.is_running(job));
        let Some(pending) = stream.and_then(|stream| stream.pending.iter().find(|pending| pending.id == id)) else {
            return;
        };
        let trigger = pending.trigger();
        self.unsaved_sources(pending).into_iter().for_each(|who| self.cue(who, trigger, cx));
    }

    /// A pending checkpoint does not list the split that the source is about to get, so its barrier must come first.
    pub(super) fn trigger_before_split(&mut self, who: AttemptRef, cx: &mut Cx) {
        let Some((_, stream)) = self.running_stream(who.task) else { return };
        let unsaved = stream.pending.iter().filter(|pending| pending.unsaved.contains(&who.attempt));
        unsaved.map(Pending::trigger).collect::<Vec<_>>().into_iter().for_each(|trigger| self.cue(who, trigger, cx));
    }

    fn unsaved_sources(&self, pending: &Pending) -> Vec<AttemptRef> {
        let is_wanted = |who: &AttemptRef| {
            self.env.graph.vertex(who.task).source.is_some() && pending.unsaved.contains(&who.attempt)
        };
        pending.members.iter().map(|&(who, _)| who).filter(is_wanted).collect()
    }

    fn cue(&mut self, who: AttemptRef, cue: CheckpointOrder, cx: &mut Cx) {
        self.roster.send(who.worker, Order::CheckpointOrder(who.attempt, cue), cx);
    }

    /// Gives up the pending checkpoints up to this one.
    pub(super) fn abort_checkpoints(&mut self, job: JobId, last: u64, cause: CheckpointAbortCause, cx: &mut Cx) {
        while self.jobs.is_running(job)
            && let Some(pending) = self.stream(job).pending.pop_front_if(|pending| pending.id <= last)
        {
            cx.record(Claim::CheckpointAborted { job, checkpoint: pending.id, cause });
            for (who, _) in pending.members.iter().filter(|(who, _)| pending.unsaved.contains(&who.attempt)) {
                self.cue(*who, CheckpointOrder::Abort(pending.id), cx);
            }
            self.pause_checkpoints(job, cx.now());
        }
    }

    fn pause_checkpoints(&mut self, job: JobId, now: Time) {
        let earliest = now + self.checkpointing(job).min_pause;
        self.stream(job).due = self.stream(job).due.max(earliest);
        self.agenda.streams.insert(job);
    }

    pub(super) fn handle_state_saved(&mut self, attempt: AttemptId, id: u64, cx: &mut Cx) {
        let Some((job, stream)) = self.running_stream(self.attempts[attempt].who.task) else { return };
        let Some(pending) = stream.pending.iter_mut().find(|pending| pending.id == id) else { return };
        pending.unsaved.remove(&attempt);
        if pending.unsaved.is_empty() {
            self.abort_checkpoints(job, id - 1, CheckpointAbortCause::Subsumed, cx);
            cx.record(Claim::CheckpointAcknowledged { job, checkpoint: id });
            let stream = self.stream(job);
            let acknowledged = stream.pending.pop_front().expect("those before it are gone");
            stream.advance(acknowledged);
            let entry = Entry::Checkpoint(stream.latest.clone());
            self.write(job, entry, cx);
            self.agenda.streams.insert(job);
        }
    }

    pub(super) fn handle_checkpoint_stored(&mut self, job: JobId, stored: &Checkpoint, cx: &mut Cx) {
        // Checkpoint 0 holds only the job's start.
        let Some(Pending { id, began, is_closing, members, .. }) =
            self.stream(job).storing.pop_front_if(|next| next.id == stored.id)
        else {
            return;
        };
        self.stream(job).stored = id;
        cx.record(Claim::CheckpointCompleted { job, checkpoint: id, duration: cx.now() - began });
        if stored.handles.len() > members.len() {
            probe(Probe::STATE_CARRIED_OVER, cx);
        }
        for (who, _) in members {
            if is_closing {
                self.cue(who, CheckpointOrder::Conclude(id), cx);
            } else if self.env.graph.vertex(who.task).sink.is_some() {
                cx.send(who.worker.node(), Message::CheckpointOrder(who.attempt, CheckpointOrder::Complete(id)));
            }
        }
        self.delete_old_checkpoints(job, stored, cx);
        self.pause_checkpoints(job, cx.now());
        self.agenda.makes_offers = true;
    }

    fn delete_old_checkpoints(&mut self, job: JobId, stored: &Checkpoint, cx: &mut Cx) {
        let folder = checkpoints_folder(job);
        let number = |key: &str| key[folder.len()..].split('/').next()?.parse::<u64>().ok();
        let mut old: BTreeSet<u64> = cx.store().list(&folder).filter_map(|(key, _)| number(key)).collect();
        old.retain(|&id| id < stored.id);
        stored.handles.values().for_each(|handle| _ = old.remove(&handle.checkpoint));
        for id in old {
            self.send_to_store(StoreOp::DeleteAll { prefix: format!("{folder}{id}/") }, Token::Tidied, cx);
        }
    }
}
