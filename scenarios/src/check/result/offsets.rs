//! Part of `result`, for streams: the checkpoint that a job ends with stands on each record of its sources once. None
//! of this depends on what the operators do.

use std::collections::BTreeMap;

use wavetank_engine::graph::Vertex;
use wavetank_engine::history::Claim;
use wavetank_engine::ids::{AttemptId, JobId, VertexId};

use crate::check::world::World;

/// The ranges of records that a source's state stands on, each as its part, its start and its end.
type Ranges = Vec<(u32, u64, u64)>;

#[derive(Default)]
pub(super) struct Offsets {
    running: BTreeMap<AttemptId, Ranges>,
    /// By attempt and checkpoint.
    snapshots: BTreeMap<(AttemptId, u64), Ranges>,
}

impl Offsets {
    #[inline(always)]
    pub fn observe(&mut self, claim: &Claim, world: &World) {
        let graph = &world.setup.graph;
        match *claim {
            Claim::StateRestored { who, checkpoint, .. } if graph.vertex(who.task).source.is_some() => {
                let stored = world.journal.checkpoints.get(&who.task).filter(|(id, _)| *id == checkpoint);
                let ranges = stored.and_then(|&(id, saver)| self.snapshots.get(&(saver, id)));
                self.running.insert(who.attempt, ranges.cloned().unwrap_or_default());
            }
            Claim::RecordsRead { who, part, from, to } => {
                let ranges = self.running.entry(who.attempt).or_default();
                match ranges.iter_mut().rfind(|range| (range.0, range.2) == (part, from)) {
                    Some(range) => range.2 = to,
                    None => ranges.push((part, from, to)),
                }
            }
            Claim::SnapshotTaken { who, checkpoint } if let Some(ranges) = self.running.get(&who.attempt) => {
                self.snapshots.insert((who.attempt, checkpoint), ranges.clone());
                if let Some(&(stored, _)) =
                    world.journal.checkpoints.get(&who.task).filter(|(_, saver)| *saver == who.attempt)
                {
                    while let Some((&old, _)) = self.snapshots.range((who.attempt, 0)..(who.attempt, stored)).next() {
                        self.snapshots.remove(&old);
                    }
                }
            }
            _ => {}
        }
    }

    /// `lineage` is a job that has succeeded, and then the jobs whose computation it continues. Returns whether the job
    /// has a source.
    pub fn check(&self, lineage: &[JobId], world: &World) -> Result<bool, String> {
        let graph = &world.setup.graph;
        let mut has_source = false;
        for (position, &first) in graph.jobs[lineage[lineage.len() - 1]].vertices.iter().enumerate() {
            // The parts of a source stay as the first job has cut them.
            let Vertex { source: Some(source), splits, parallelism, .. } = &graph.vertices[first] else { continue };
            let parts = splits.unwrap_or(*parallelism);
            let mut ranges: Ranges =
                lineage.iter().flat_map(|&job| self.stored(graph.jobs[job].vertices[position], world)).collect();
            ranges.sort_unstable();
            let mut ranges = ranges.into_iter().peekable();
            for part in 0..parts {
                let mut covered = 0;
                while let Some((_, _, to)) = ranges.next_if(|&(of, from, _)| (of, from) == (part, covered)) {
                    covered = to;
                }
                if covered != source.read(part, parts).len() as u64
                    || ranges.peek().is_some_and(|range| range.0 == part)
                {
                    return Err(format!(
                        "the last checkpoint does not stand on each record of part {part} of {} once",
                        graph.vertex_name(graph.jobs[lineage[0]].vertices[position])
                    ));
                }
            }
            has_source = true;
        }
        Ok(has_source)
    }

    fn stored(&self, vertex: VertexId, world: &World) -> Ranges {
        let checkpoints =
            world.setup.graph.vertices[vertex].tasks().filter_map(|task| world.journal.checkpoints.get(&task));
        checkpoints.filter_map(|&(id, saver)| self.snapshots.get(&(saver, id))).flatten().copied().collect()
    }
}
