//! Which tasks an edge connects, and which of them gets a record.

use std::ops::Range;

use wavetank_engine::Record;
use wavetank_engine::graph::{Edge, Partitioner, Pattern, Workload};
use wavetank_sim::stable_hash;

/// Returns the indices of the producers that this consumer reads. On a pointwise edge a consumer has an even share of
/// the producers, rounded down, or else the one producer in which its share begins.
pub(crate) fn producers(graph: &Workload, edge: &Edge, consumer: u32) -> Range<u32> {
    let [producers, consumers] = [edge.from, edge.to].map(|end| u64::from(graph.vertices[end].parallelism));
    if edge.pattern == Pattern::AllToAll {
        return 0..producers as u32;
    }
    let first = u64::from(consumer) * producers / consumers;
    let end = if producers <= consumers { first + 1 } else { u64::from(consumer + 1) * producers / consumers };
    first as u32..end as u32
}

/// Returns, for each producer in turn, the indices of the consumers that read it.
pub(crate) fn consumers(graph: &Workload, edge: &Edge) -> Vec<Range<u32>> {
    let [from, to] = [edge.from, edge.to].map(|end| graph.vertices[end].parallelism);
    let mut readers = vec![0..to; from as usize];
    if edge.pattern == Pattern::Pointwise {
        readers.fill(to..0);
        for consumer in 0..to {
            for producer in producers(graph, edge, consumer) {
                let range = &mut readers[producer as usize];
                *range = range.start.min(consumer)..consumer + 1;
            }
        }
    }
    readers
}

/// Returns those of a producer's `consumers` that get the record. `turn` counts the records dealt round-robin.
pub(crate) fn recipients(
    graph: &Workload,
    edge: &Edge,
    consumers: &Range<u32>,
    record: &Record,
    turn: u64,
) -> Range<u32> {
    let count = consumers.len() as u64;
    let offset = match (edge.partitioner, graph.vertices[edge.to].max_parallelism) {
        (Partitioner::Broadcast, _) => return consumers.clone(),
        (Partitioner::RoundRobin, _) => turn % count,
        (Partitioner::Range, _) => edge.bounds.partition_point(|lowest| *lowest <= record.key) as u64,
        (_, Some(key_groups)) => stable_hash(&record.key) % u64::from(key_groups) * count / u64::from(key_groups),
        (_, None) => stable_hash(&record.key) % count,
    };
    let consumer = consumers.start + offset as u32;
    consumer..consumer + 1
}
