//! A source of a batch job is given a split on another host only when none on its own is free.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::history::Claim;
use wavetank_engine::ids::{TaskId, VertexId};
use wavetank_sim::Time;

use super::rule::{Judgement, Rule};
use crate::check::World;
use crate::history::schedule::SAMPLE;

#[derive(Default)]
pub(super) struct LocalSplits {
    free: BTreeMap<VertexId, BTreeSet<u32>>,
    taken: BTreeMap<TaskId, Vec<u32>>,
}

impl Rule for LocalSplits {
    #[inline(always)]
    fn claim(&mut self, claim: &Claim, _: Time, world: &World) -> Judgement {
        let (graph, cluster) = (&world.setup.graph, &world.setup.cluster);
        match *claim {
            Claim::TaskLaunched { who, .. } if let Some(splits) = self.taken.remove(&who.task) => {
                self.free.entry(graph.vertex_id(who.task)).or_default().extend(splits)
            }
            // Which splits a stream's task keeps over a restart depends on its checkpoint.
            Claim::SplitAssigned { who, split, .. }
                if let vertex = graph.vertex(who.task)
                    && !vertex.locations.is_empty()
                    && graph.stream_of(vertex).is_none() =>
            {
                let all = || (0..vertex.splits.unwrap_or(0)).collect();
                let free = self.free.entry(graph.vertex_id(who.task)).or_insert_with(all);
                free.remove(&split);
                self.taken.entry(who.task).or_default().push(split);
                let host = cluster.workers[who.worker].host;
                let is_local = |split| vertex.locations_of(split).iter().any(|location| location.host(cluster) == host);
                if !is_local(split)
                    && let Some(local) = free.iter().take(SAMPLE).find(|&&other| is_local(other))
                {
                    return Err(format!(
                        "{} gets split {split}, though split {local} on its host is free",
                        world.name(who)
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn has_judged(&self) -> bool {
        !self.free.is_empty()
    }
}
