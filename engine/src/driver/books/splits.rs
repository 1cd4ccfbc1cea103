//! Input splits: which are still to be read, and which task has taken each of the others.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_sim::HostId;

use crate::environment::Environment;
use crate::ids::{TaskId, VertexId};

pub struct Splits<'a> {
    env: &'a Environment<'a>,
    /// Each free split once without a host, and once with each host that holds it.
    free: BTreeSet<(VertexId, Option<HostId>, u32)>,
    taken: BTreeMap<TaskId, Vec<u32>>,
}

impl<'a> Splits<'a> {
    pub fn new(env: &'a Environment<'a>) -> Splits<'a> {
        let mut splits = Splits { env, free: BTreeSet::new(), taken: BTreeMap::new() };
        for (id, vertex) in env.graph.vertices.entries() {
            splits.free.extend((0..vertex.splits.unwrap_or(0)).flat_map(|split| entries(env, id, split)));
        }
        splits
    }

    /// A split on this host if there is one, otherwise any. The flag tells which.
    pub fn take(&mut self, task: TaskId, host: HostId) -> Option<(u32, bool)> {
        let vertex = self.env.graph.vertex_id(task);
        let first_on = |host| self.free.range((vertex, host, 0)..=(vertex, host, u32::MAX)).next().copied();
        let (_, host, split) = first_on(Some(host)).or_else(|| first_on(None))?;
        entries(self.env, vertex, split).for_each(|entry| _ = self.free.remove(&entry));
        self.taken.entry(task).or_default().push(split);
        Some((split, host.is_some()))
    }

    pub fn taken_by(&self, task: TaskId) -> Vec<u32> {
        self.taken.get(&task).cloned().unwrap_or_default()
    }

    /// Leaves the task with just these splits, as at a checkpoint.
    pub fn restore(&mut self, task: TaskId, kept: Vec<u32>) {
        let vertex = self.env.graph.vertex_id(task);
        if self.env.graph.vertices[vertex].splits.is_some() {
            self.give_back(task);
            kept.iter()
                .flat_map(|&split| entries(self.env, vertex, split))
                .for_each(|entry| _ = self.free.remove(&entry));
            self.taken.insert(task, kept);
        }
    }

    /// Returns whether the task had any.
    pub fn give_back(&mut self, task: TaskId) -> bool {
        let Some(taken) = self.taken.remove(&task) else { return false };
        let vertex = self.env.graph.vertex_id(task);
        self.free.extend(taken.into_iter().flat_map(|split| entries(self.env, vertex, split)));
        true
    }
}

fn entries(env: &Environment, vertex: VertexId, split: u32) -> impl Iterator<Item = (VertexId, Option<HostId>, u32)> {
    let hosts = env.graph.vertices[vertex].locations_of(split).iter().map(|location| Some(location.host(env.cluster)));
    hosts.chain([None]).map(move |host| (vertex, host, split))
}
