//! The tasks that a correct failover may run again though nothing has happened to them.

use std::collections::BTreeSet;

use wavetank_engine::Setup;
use wavetank_engine::graph::Pattern;
use wavetank_engine::ids::{EdgeId, JobId, TaskId, VertexId};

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

/// Returns the tasks that lie in the restart set of one of the causes. `is_absent` says whether a reader would find no
/// output of a task.
pub(super) fn restart_set(
    setup: &Setup,
    causes: impl Iterator<Item = TaskId>,
    is_absent: impl Fn(TaskId) -> bool,
) -> BTreeSet<TaskId> {
    let Setup { graph, settings, .. } = setup;
    let mut may_restart = BTreeSet::new();
    let mut open: Vec<(TaskId, Input)> = causes.map(|task| (task, Input::Same)).collect();
    let mut visited_tasks = BTreeSet::new();
    let mut visited = BTreeSet::new();
    while let Some((task, input)) = open.pop() {
        if !visited_tasks.insert((task, input)) {
            continue;
        }
        let vertex = graph.vertex(task);
        let mut restart = |task: TaskId, input: Input| {
            may_restart.insert(task);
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
        // A producer whose output is absent runs again, and so becomes a cause itself.
        for &edge in &vertex.inputs {
            if graph.edges[edge].pattern == Pattern::Pointwise || visited.insert(Group::Producers(edge)) {
                let absent = graph.producers(edge, task).filter(|&producer| is_absent(producer));
                open.extend(absent.map(|producer| (producer, Input::Same)));
            }
        }
    }
    may_restart
}
