//! Which vertices may yield other records when a task runs again. Recovery must then redo what read the old ones.

use super::{Partitioner, Pattern, Workload};
use crate::ids::{IdVec, VertexId};
use crate::operator::Behaviour;
use crate::settings::Repartition;

pub(super) fn classify(graph: &mut Workload, repartition: Repartition) {
    // Whether each task meets its records in the same order every time.
    let mut is_ordered: IdVec<VertexId, bool> = graph.vertices.map(|_| false);
    for position in 0..graph.order.len() {
        let id = graph.order[position];
        let vertex = &graph.vertices[id];
        is_ordered[id] = match vertex.inputs[..] {
            [] => true,
            [only] => {
                let edge = &graph.edges[only];
                let producers = graph.vertices[edge.from].parallelism;
                let reads_one = producers <= if edge.pattern == Pattern::Pointwise { vertex.parallelism } else { 1 };
                reads_one && is_ordered[edge.from]
            }
            _ => false,
        };
        let has = |behaviour| vertex.operators.iter().any(|operator| operator.behaviour() == behaviour);
        // A pipelined edge cannot wait for all records to sort them.
        let deals_unsorted = vertex.outputs.iter().map(|&edge| &graph.edges[edge]).any(|edge| {
            edge.partitioner == Partitioner::RoundRobin
                && (repartition == Repartition::Rollback || edge.exchange.is_pipelined())
        });
        let needs_order = has(Behaviour::OrderSensitive) || has(Behaviour::KeyOrder) || deals_unsorted;
        let may_differ = vertex.splits.is_some() || has(Behaviour::Random) || (needs_order && !is_ordered[id]);
        // A stream goes back to a checkpoint, which holds whatever was chosen before it.
        graph.vertices[id].is_indeterminate = may_differ && graph.stream_of(vertex).is_none();
    }
}
