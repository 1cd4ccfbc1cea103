//! Part of `work`: the tasks that a correct failover may run again though nothing has happened to them.

use std::collections::BTreeSet;

use wavetank_engine::Setup;
use wavetank_engine::graph::Pattern;
use wavetank_engine::ids::{EdgeId, IdVec, JobId, TaskId, VertexId};

use crate::check::assumptions::regions;

/// Whether a task's input may differ from that of its last run, because an indeterminate task upstream ran again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Input {
    Same,
    MayDiffer,
}

/// A large group of tasks that the search goes through only once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Region(TaskId),
    Job(JobId),
    Vertex(VertexId),
    Consumers(EdgeId, Input),
    Producers(EdgeId),
}

/// Returns for each task whether it lies in the restart set of some cause. `was_absent` says whether a reader would at
/// some time have found no output of a task.
pub(super) fn may_restart(
    setup: &Setup,
    is_cause: impl Fn(TaskId) -> bool,
    was_absent: impl Fn(TaskId) -> bool,
) -> IdVec<TaskId, bool> {
    let Setup { graph, settings, .. } = setup;
    let mut may_restart = graph.per_task(|| false);
    let mut open: Vec<(TaskId, Input)> =
        may_restart.ids().filter(|&task| is_cause(task)).map(|task| (task, Input::Same)).collect();
    // A job that reads another's output computes what is missing of it.
    for edge in graph.edges.iter().filter(|edge| graph.vertices[edge.from].job != graph.vertices[edge.to].job) {
        let absent = graph.vertices[edge.from].tasks().filter(|&task| was_absent(task));
        open.extend(absent.map(|task| (task, Input::Same)));
    }

    let mut visited_tasks = BTreeSet::new();
    let mut visited = BTreeSet::new();
    while let Some((task, input)) = open.pop() {
        if !visited_tasks.insert((task, input)) {
            continue;
        }
        let vertex = graph.vertex(task);
        let mut restart = |task: TaskId, input: Input| {
            may_restart[task] = true;
            open.push((task, input));
        };
        if let Some(region) = regions::restart_group(setup, task)
            && visited.insert(Group::Region(region[0]))
        {
            for &member in region {
                restart(member, Input::Same);
            }
        }
        if settings.failover.is("full") && visited.insert(Group::Job(vertex.job)) {
            for member in graph.tasks_of(vertex.job) {
                restart(member, Input::Same);
            }
        }
        if vertex.is_indeterminate && visited.insert(Group::Vertex(graph.vertex_id(task))) {
            for sibling in vertex.tasks() {
                restart(sibling, Input::Same);
            }
        }
        // Lineage failover leaves consumers alone, unless what they read may change.
        let downstream = if vertex.is_indeterminate { Input::MayDiffer } else { input };
        if downstream == Input::MayDiffer || !settings.failover.is("lineage") {
            for &edge in &vertex.outputs {
                if graph.edges[edge].pattern == Pattern::Pointwise || visited.insert(Group::Consumers(edge, downstream))
                {
                    for consumer in graph.consumers(edge, task) {
                        restart(consumer, downstream);
                    }
                }
            }
        }
        // A producer whose output was absent runs again, and so becomes a cause itself.
        for &edge in &vertex.inputs {
            if graph.edges[edge].pattern == Pattern::Pointwise || visited.insert(Group::Producers(edge)) {
                let absent = graph.producers(edge, task).filter(|&producer| was_absent(producer));
                open.extend(absent.map(|producer| (producer, Input::Same)));
            }
        }
    }
    may_restart
}
