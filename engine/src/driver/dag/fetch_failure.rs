//! An attempt has failed because it could not read its input.
//!
//! The fault lies with the producer, so the driver gives up the outputs of the worker that did not serve. The reader is
//! held, and after the delay it is resubmitted behind the producers that it lacks.

use super::hold::hold;
use super::{job_end, output_loss, submission};
use crate::driver::parts::Parts;
use crate::driver::scheduler::Attempt;
use crate::history::{Claim, Failure, FetchFailure, FetchProblem, LaunchReason, Loss};
use crate::ids::{Epoch, WorkerId};
use crate::message::Cx;

/// Whether the failure counts against the limits. An output that the driver itself withdrew is nobody's fault.
pub fn counts_against_limits(parts: &Parts, fetch: FetchFailure) -> bool {
    let is_registered = fetch.output.is_some_and(|output| parts.outputs.is_registered(fetch.producer, output));
    let lost = parts.outputs.lost_to_fault(fetch.producer);
    let was_lost_to_fault = lost.is_some_and(|lost| fetch.output.is_none_or(|output| output == lost));
    fetch.problem == FetchProblem::Disconnected || is_registered || was_lost_to_fault
}

/// `reader` is the current attempt of its task.
pub fn handle(parts: &mut Parts, reader: &Attempt, fetch: FetchFailure, cx: &mut Cx) {
    let task = reader.who.task;
    let is_counted = counts_against_limits(parts, fetch);
    let is_first_in_set = is_counted && parts.scheduler.note_fetch_failure(reader.set);
    if parts.region(task).recovers_by_lineage(parts.failover()) {
        abandon_set(parts, reader, cx);
    }
    blame_server(parts, fetch, parts.scheduler.sets()[reader.set].epoch(), cx);
    let vertex = parts.env.graph.vertex_id(task);
    if is_first_in_set && let Err(reason) = parts.failures.count_failed_set(vertex) {
        job_end::fail_all_needing(parts, vertex, reason, cx);
    } else if is_counted {
        submission::restart(parts, reader, Failure::Fetch(fetch), cx);
    } else {
        hold(parts, task, reader.reason_to_retry(), cx);
    }
}

/// The rest of the set would fail alike. Its running attempts go on as zombies, and their success still counts.
fn abandon_set(parts: &mut Parts, reader: &Attempt, cx: &mut Cx) {
    let id = reader.set;
    let set = &parts.scheduler.sets()[id];
    cx.record(Claim::SetAbandoned { vertex: set.vertex(), set: set.number() });
    for task in set.members().to_vec() {
        if parts.tasks().state(task).set() == Some(id) && !parts.region(task).is_gang_scheduled() {
            parts.failures.forget_task_failures(task);
            let reason = if task == reader.who.task {
                reader.reason_to_retry()
            } else {
                LaunchReason::SetAbandoned { task: reader.who.task, attempt: reader.who.attempt }
            };
            hold(parts, task, reason, cx);
        }
    }
}

/// Gives up the output that could not be read. All other outputs of its worker go too, unless the driver has already
/// given that worker's outputs up since the reader's set began in `epoch`. Those that the worker has now were then
/// computed after that loss, and this failure says nothing about them.
fn blame_server(parts: &mut Parts, fetch: FetchFailure, epoch: Epoch, cx: &mut Cx) {
    let Some(output) = fetch.output else { return };
    if fetch.problem == FetchProblem::Disconnected || !parts.outputs.is_registered(fetch.producer, output) {
        return;
    }
    let producer = parts.scheduler.attempts()[output];
    let (worker, incarnation) = (producer.who.worker, producer.incarnation);
    if parts.outputs.is_fenced(worker, incarnation, epoch) {
        return output_loss::lose_outputs(parts, [fetch.producer], Loss::FetchFailed, cx);
    }
    output_loss::lose_outputs_on(parts, worker, incarnation, epoch, Loss::FetchFailed, cx);
    let settings = parts.env.settings;
    if settings.shuffle_storage().blames_host(settings, parts.workers.was_decommissioned(worker, incarnation)) {
        blame_host_of(parts, worker, epoch, cx);
    }
}

fn blame_host_of(parts: &mut Parts, server: WorkerId, epoch: Epoch, cx: &mut Cx) {
    let cluster = parts.env.cluster;
    let Some(host) = cluster.hosts.get(cluster.workers[server].host.index()) else { return };
    for &worker in &host.workers {
        let latest_with_outputs = parts.outputs.outputs_on(worker).map(|status| status.incarnation).max();
        if let Some(incarnation) = latest_with_outputs
            && !parts.outputs.is_fenced(worker, incarnation, epoch)
        {
            output_loss::lose_outputs_on(parts, worker, incarnation, epoch, Loss::FetchFailed, cx);
        }
    }
}
