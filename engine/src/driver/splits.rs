//! Input splits: which are still to be read, and which task has taken each of the others.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_sim::HostId;

use crate::environment::Environment;
use crate::ids::{TaskId, VertexId};

#[derive(Debug, PartialEq)]
pub struct AssignedSplit {
    pub split: u32,
    pub is_local: bool,
}

pub struct SplitAssigner<'a> {
    env: &'a Environment<'a>,
    /// Each free split once without a host, and once with each host that holds it.
    free: BTreeSet<(VertexId, Option<HostId>, u32)>,
    taken: BTreeMap<TaskId, Vec<u32>>,
}

impl<'a> SplitAssigner<'a> {
    pub fn new(env: &'a Environment<'a>) -> SplitAssigner<'a> {
        let mut free = BTreeSet::new();
        for (id, vertex) in env.graph.vertices.entries() {
            free.extend((0..vertex.splits.unwrap_or(0)).flat_map(|split| entries(env, id, split)));
        }
        SplitAssigner { env, free, taken: BTreeMap::new() }
    }

    /// Gives the task a split that lies on this host if there is one, and otherwise any.
    pub fn assign(&mut self, task: TaskId, host: HostId) -> Option<AssignedSplit> {
        let vertex = self.env.graph.vertex_id(task);
        let first_on = |host| self.free.range((vertex, host, 0)..=(vertex, host, u32::MAX)).next().copied();
        let (_, host, split) = first_on(Some(host)).or_else(|| first_on(None))?;
        self.take(task, split);
        Some(AssignedSplit { split, is_local: host.is_some() })
    }

    pub fn taken_by(&self, task: TaskId) -> Vec<u32> {
        self.taken.get(&task).cloned().unwrap_or_default()
    }

    /// Leaves the task with just the splits that it had at a checkpoint.
    pub fn restore(&mut self, task: TaskId, kept: Vec<u32>) {
        if self.env.graph.vertex(task).splits.is_some() {
            self.give_back(task);
            for split in kept {
                self.take(task, split);
            }
        }
    }

    /// Frees all splits of the task. Returns whether it had any.
    pub fn give_back(&mut self, task: TaskId) -> bool {
        let Some(taken) = self.taken.remove(&task) else { return false };
        let vertex = self.env.graph.vertex_id(task);
        self.free.extend(taken.into_iter().flat_map(|split| entries(self.env, vertex, split)));
        true
    }

    fn take(&mut self, task: TaskId, split: u32) {
        for entry in entries(self.env, self.env.graph.vertex_id(task), split) {
            self.free.remove(&entry);
        }
        self.taken.entry(task).or_default().push(split);
    }
}

fn entries(env: &Environment, vertex: VertexId, split: u32) -> impl Iterator<Item = (VertexId, Option<HostId>, u32)> {
    let hosts = env.graph.vertices[vertex].locations_of(split).iter().map(|location| Some(location.host(env.cluster)));
    hosts.chain([None]).map(move |host| (vertex, host, split))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::testing::*;
    use crate::graph::{Exchange, Location};

    #[test]
    fn local_splits_go_first_and_a_restored_task_frees_what_it_took_later() {
        let mut setup = map_reduce(Exchange::Blocking);
        setup.graph.vertices[MAP].splits = Some(2);
        setup.graph.vertices[MAP].locations = vec![vec![Location::Host(HostId(0))], vec![Location::Host(HostId(1))]];
        let env = environment(&setup);
        let mut splits = SplitAssigner::new(&env);

        assert_eq!(splits.assign(MAP_0, HostId(1)), Some(AssignedSplit { split: 1, is_local: true }));
        assert_eq!(splits.assign(MAP_0, HostId(1)), Some(AssignedSplit { split: 0, is_local: false }));
        assert_eq!(splits.assign(MAP_1, HostId(0)), None);

        splits.restore(MAP_0, vec![1]);
        assert_eq!(splits.assign(MAP_1, HostId(0)), Some(AssignedSplit { split: 0, is_local: true }));
        assert_eq!(splits.taken_by(MAP_0), [1]);
    }
}
