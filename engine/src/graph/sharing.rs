//! Slot sharing. A group has as many shares as its widest vertex has tasks, and a share holds at most one task of
//! each vertex. Shares are fixed before the run, so a restart cannot part co-located tasks.

use std::collections::{BTreeMap, BTreeSet};

use super::edge::Pattern;
use super::workload::Workload;
use crate::ids::{IdVec, JobId, ShareId, TaskId, VertexId};
use crate::safeguard::{Safeguard, Safeguards};

#[derive(Debug, Default)]
pub(crate) struct Shares {
    /// Empty if no vertex has a sharing group.
    of_task: IdVec<TaskId, Option<ShareId>>,
    pub members: IdVec<ShareId, Vec<TaskId>>,
}

impl Shares {
    pub fn new(graph: &Workload, safeguards: Safeguards) -> Shares {
        let mut groups: BTreeMap<(JobId, &str), Vec<VertexId>> = BTreeMap::new();
        for &id in &graph.order {
            if let Some(name) = &graph.vertices[id].sharing_group {
                groups.entry((graph.vertices[id].job, name)).or_default().push(id);
            }
        }
        let mut shares = Shares::default();
        if !groups.is_empty() {
            shares.of_task = graph.per_task(|| None);
        }
        for group in groups.values() {
            shares.divide(graph, group, safeguards);
        }
        shares
    }

    pub fn of(&self, task: TaskId) -> Option<ShareId> {
        self.of_task.get(task.0 as usize).copied().flatten()
    }

    fn divide(&mut self, graph: &Workload, group: &[VertexId], safeguards: Safeguards) {
        let width = group.iter().map(|&id| graph.vertices[id].parallelism).max().unwrap_or(0);
        let first = self.members.len() as u32;
        for _ in 0..width {
            self.members.push(Vec::new());
        }
        let mut co_located: BTreeMap<VertexId, Vec<u32>> = BTreeMap::new();
        for &id in group {
            let vertex = &graph.vertices[id];
            let mut alone = Vec::new();
            let places = match vertex.co_location_group {
                Some(group) if safeguards.on(Safeguard::CoLocate) => co_located.entry(group).or_default(),
                _ => &mut alone,
            };
            self.extend_places(graph, id, places, first, width);
            for (task, place) in vertex.tasks().zip(places) {
                self.of_task[task] = Some(ShareId(first + *place));
                self.members[ShareId(first + *place)].push(task);
            }
        }
    }

    /// Gives each task beyond `places` a place of its own: its pipelined producer's if that is free, else the lowest.
    fn extend_places(&self, graph: &Workload, vertex: VertexId, places: &mut Vec<u32>, first: u32, width: u32) {
        let vertex = &graph.vertices[vertex];
        let mut taken: BTreeSet<u32> = places.iter().copied().collect();
        let beside_producer = |task| {
            let edges = graph.pipelined(&vertex.inputs).filter(|&edge| graph.edges[edge].pattern == Pattern::Pointwise);
            let shares = edges.flat_map(|edge| graph.producers(edge, task)).filter_map(|producer| self.of(producer));
            shares.filter_map(|share| share.0.checked_sub(first)).find(|&place| place < width && taken.insert(place))
        };
        let preferred: Vec<Option<u32>> = vertex.tasks().skip(places.len()).map(beside_producer).collect();
        let mut vacant = (0..width).filter(|place| !taken.contains(place));
        places.extend(preferred.into_iter().filter_map(|place| place.or_else(|| vacant.next())));
    }
}
