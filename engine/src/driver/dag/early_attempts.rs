//! Attempts that hold a slot before their input is there. They wait for its locations, or for their launch.

use super::hold::hold;
use super::inputs;
use crate::driver::parts::Parts;
use crate::driver::scheduler::{Awaited, Waiter};
use crate::ids::{AttemptId, EdgeId, TaskId};
use crate::message::{Cx, Order};
use crate::settings::Scheduling;

/// An attempt asks where its input on this edge lies. It gets the answer at once, even if that names a missing output,
/// unless it was started early on purpose and all that it lacks is on its way.
pub fn handle_locate(parts: &mut Parts, id: AttemptId, edge: EdgeId, cx: &mut Cx) {
    let attempt = parts.scheduler.attempts()[id];
    let waiter = Waiter::new(attempt.who, Awaited::Locations(edge));
    let listing = parts.outputs.locate(edge, waiter.task);
    let may_be_early = parts.env.settings.scheduling == Scheduling::Lazy || parts.env.regions.is_internal(edge);
    if listing.is_err()
        && may_be_early
        && parts.tasks().is_current(&attempt)
        && !inputs::has_idle_producer(parts, edge, waiter.task)
    {
        // Its producer may need the very slot that it waits in, which the next round of offers finds out.
        if parts.scheduler.waiters_mut().insert(waiter) {
            parts.scheduler.request_offers();
        }
    } else {
        parts.scheduler.waiters_mut().remove(waiter);
        parts.workers.send(attempt.who.worker, Order::Locations { attempt: id, edge, listing }, cx);
    }
}

/// Lets each of these waiters go on if it can.
pub fn review(parts: &mut Parts, waiters: Vec<Waiter>, cx: &mut Cx) {
    for waiter in waiters {
        // The review of an earlier one may have killed it.
        if !parts.scheduler.waiters().contains(waiter) {
            continue;
        }
        match waiter.awaited {
            Awaited::Locations(edge) => handle_locate(parts, waiter.attempt, edge, cx),
            Awaited::Launch if inputs::meets_input_constraint(parts, waiter.task) => {
                parts.scheduler.waiters_mut().remove(waiter);
                parts.launcher().launch(waiter.attempt, cx);
            }
            Awaited::Launch => recompute_lost_inputs(parts, waiter.task, cx),
        }
    }
}

/// An attempt that has not been launched will not find out by a fetch failure that an input is gone.
fn recompute_lost_inputs(parts: &mut Parts, task: TaskId, cx: &mut Cx) {
    let graph = parts.env.graph;
    let edges = graph.blocking(&graph.vertex(task).inputs).filter(|&edge| inputs::has_idle_producer(parts, edge, task));
    let producers = edges.flat_map(|edge| graph.producers(edge, task));
    let lost: Vec<TaskId> = producers.filter(|&producer| parts.tasks().is_idle(producer)).collect();
    for producer in lost {
        hold(parts, producer, parts.tasks().reason_to_recompute(producer), cx);
    }
}
