//! `leak`: once the jobs have ended and the cluster has healed, live workers hold nothing, by the simulator's ledger,
//! and the store holds no [obsolete checkpoint](super::retention).

use std::collections::BTreeSet;

use wavetank_engine::Hold;
use wavetank_engine::graph::Workload;
use wavetank_engine::ids::VertexId;

use super::retention::Retention;
use super::{Check, Verdict, World};
use crate::describe::some_of;
use crate::history::event::Event;

#[derive(Default)]
pub(crate) struct Leak {
    /// The cluster has been given its time to clean up.
    pub is_due: bool,
    retention: Retention,
}

impl Leak {
    /// Whether there is nothing left to wait for.
    pub fn is_clean(world: &World) -> bool {
        world.sim.store_is_settled() && world.past.open_attempts().next().is_none() && leftovers(world).is_empty()
    }
}

impl Check for Leak {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        if let Some(claim) = event.claim() {
            self.retention.observe(claim, world);
        }
        Ok(())
    }

    fn finish(&mut self, world: &World) -> Verdict {
        if !self.is_due {
            return Verdict::Skipped("the jobs did not end".into());
        }
        match [leftovers(world), self.retention.leftovers(world)].concat() {
            left if left.is_empty() => Verdict::Held,
            left => Verdict::Broken(format!("after all jobs have ended, {}", some_of(left))),
        }
    }
}

/// Those whose output is persistent, and released by no job.
pub(super) fn kept_vertices(graph: &Workload) -> BTreeSet<VertexId> {
    let released: BTreeSet<_> = graph.jobs.iter().flat_map(|job| &job.releases).collect();
    graph.vertices.ids().filter(|vertex| graph.is_persistent(*vertex) && !released.contains(vertex)).collect()
}

fn leftovers(world: &World) -> Vec<String> {
    let (graph, cluster, past) = (&world.setup.graph, &world.setup.cluster, world.past);
    let persistent = kept_vertices(graph).into_iter();
    let outputs = persistent.flat_map(|vertex| graph.vertices[vertex].tasks()).filter_map(|task| past.outputs[task]);
    let kept: BTreeSet<_> = outputs.filter_map(|output| past.attempt(output).file).collect();

    let mut left = Vec::new();
    for (worker, machine) in cluster.workers.entries().filter(|(worker, _)| world.sim.is_up(worker.node())) {
        for (hold, count) in world.sim.holds(worker.node()) {
            let (what, task) = match *hold {
                Hold::Slot(task) => ("slots", task),
                Hold::Writers(task) => ("shuffle writers", task),
                Hold::Buffers(task) => ("pipelined buffers", task),
                Hold::Callbacks(task) => ("completion callbacks that never ran", task),
            };
            left.push(format!("worker {} holds {what} of {} ({count})", worker.0, graph.task_name(task)));
        }
        let files = world.sim.disk(machine.host).paths().filter(|file| file.worker == worker && !kept.contains(file));
        left.extend(files.map(|file| format!("the file {file} is still on disk")));
    }
    left
}
