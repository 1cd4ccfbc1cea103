//! A region that must run again is first held, until its job's pending recovery is due.

use wavetank_sim::Time;

use crate::driver::parts::Parts;
use crate::driver::scheduler::TaskEvent;
use crate::history::{Claim, LaunchReason};
use crate::ids::TaskId;
use crate::message::Cx;

/// Holds the task's region. If its job has no recovery pending, one begins that is due after `delay`.
pub fn hold_for(parts: &mut Parts, task: TaskId, reason: LaunchReason, delay: Time, cx: &mut Cx) {
    let region = parts.region(task);
    for &member in region.tasks() {
        if region.is_gang_scheduled() {
            parts.launcher().kill_attempts_of(member, cx);
        }
        if !parts.tasks().is_done(member) {
            cx.record(Claim::TaskHeld { task: member });
            parts.scheduler.explain(member, reason);
            parts.scheduler.apply(member, TaskEvent::Hold);
        }
    }
    parts.scheduler.waiters_mut().request_review();
    let job = parts.jobs.owner(task).expect("only a task that a job needs is held");
    parts.recoveries.add(job, [(task, reason)], delay, cx);
}

/// Holds the task's region for the ordinary `resubmit_delay`.
pub fn hold(parts: &mut Parts, task: TaskId, reason: LaunchReason, cx: &mut Cx) {
    hold_for(parts, task, reason, parts.env.settings.resubmit_delay, cx);
}
