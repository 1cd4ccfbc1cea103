//! The commit coordinator: one attempt of each task may commit, and what its end means depends on the sink.

use super::books::{Attempt, Life};
use super::{Driver, probe};
use crate::history::{Abort, AttemptRef, Claim, Failure};
use crate::ids::{AttemptId, TaskId};
use crate::message::{Cx, Message};
use crate::operator::{Publication, SinkFactory};
use crate::probe::Probe;
use crate::safeguard::Safeguard;

impl Driver<'_> {
    pub(super) fn handle_commit_request(&mut self, id: AttemptId, cx: &mut Cx) {
        let attempt = self.attempts[id];
        let (who, is_holder) = (attempt.who, self.commits.holder(attempt.who.task) == Some(id));
        let granted = match is_holder {
            true => self.env.on(Safeguard::RepeatCommitAnswer),
            false => !self.env.on(Safeguard::CommitLock) || self.may_take_lock(&attempt, cx),
        };
        match (granted, is_holder) {
            (true, true) => probe(Probe::COMMIT_GRANTED_AGAIN, cx),
            (true, false) => {
                if self.commits.was_granted(who.task) {
                    probe(Probe::RECOMMIT, cx);
                }
                self.commits.grant(who.task, id);
                cx.record(Claim::CommitGranted { who });
            }
            (false, _) if self.commits.deny(id) => cx.record(Claim::CommitDenied { who }),
            (false, _) => {}
        }
        cx.send(who.worker.node(), Message::CommitAnswer { attempt: id, granted });
    }

    fn may_take_lock(&self, attempt: &Attempt, cx: &mut Cx) -> bool {
        if self.commits.holder(attempt.who.task).is_some()
            || self.commits.was_denied(attempt.who.attempt)
            || self.is_void(attempt)
        {
            return false;
        }
        let has_failed = attempt.life == Life::Over && self.env.on(Safeguard::DenyFailedAttempts);
        if has_failed {
            probe(Probe::FAILED_ATTEMPT_DENIED, cx);
        }
        !has_failed
    }

    /// The attempt has committed, but its success is not taken.
    pub(super) fn settle_ignored_commit(&mut self, who: AttemptRef) {
        if self.commits.holder(who.task) == Some(who.attempt) {
            match self.publication(who.task) {
                Some(Publication::Staged) => self.commits.unlock(who.task),
                _ => self.tasks[who.task].is_delivered = true,
            }
        }
    }

    /// Frees the lock of a failed holder. Returns why the job cannot go on, if the holder may have published.
    pub(super) fn settle_failed_commit(
        &mut self,
        AttemptRef { task, attempt, .. }: AttemptRef,
        failure: &Failure,
    ) -> Option<Abort> {
        if self.commits.holder(task) != Some(attempt) || *failure == Failure::CommitDenied {
            return None;
        }
        self.commits.unlock(task);
        match self.publication(task)? {
            // A commit cannot be interrupted, so these came before it began.
            _ if matches!(failure, Failure::Killed | Failure::Injected) => None,
            Publication::Direct => Some(Abort::CommitterLost { task }),
            Publication::Idempotent if self.env.graph.vertex(task).is_indeterminate => {
                Some(Abort::IrreversibleOutput { task })
            }
            _ => None,
        }
    }

    /// Whether the task's records may be out in a way that cannot be taken back.
    pub(super) fn is_irreversible(&self, task: TaskId) -> bool {
        match self.publication(task) {
            Some(Publication::Staged) => false,
            Some(_) => self.commits.was_granted(task),
            None => self.tasks[task].is_delivered && !self.policies.failover.revokes_results(),
        }
    }

    fn publication(&self, task: TaskId) -> Option<Publication> {
        self.env.graph.vertex(task).sink.as_ref().map(SinkFactory::publication)
    }
}
