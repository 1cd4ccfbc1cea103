//! Which vertices may yield other records when a task runs again. Recovery must then redo what read the old ones.

use super::edge::{Partitioner, Pattern};
use super::topology::Topology;
use super::vertex::Vertex;
use crate::ids::{IdVec, VertexId};
use crate::operator::Behaviour;
use crate::settings::Repartition;

/// `order` lists the vertices with producers before their consumers.
pub(super) fn indeterminate_vertices(graph: &Topology, order: &[VertexId], repartition: Repartition) -> Vec<VertexId> {
    let mut is_ordered: IdVec<VertexId, bool> = graph.vertices.map(|_| false);
    let mut indeterminate = Vec::new();
    for &id in order {
        let vertex = &graph.vertices[id];
        is_ordered[id] = has_ordered_input(graph, vertex, &is_ordered);
        let may_differ = vertex.splits.is_some()
            || has_operator(vertex, Behaviour::Random)
            || (depends_on_order(graph, vertex, repartition) && !is_ordered[id]);
        // A stream goes back to a checkpoint, which holds whatever was chosen before it.
        if may_differ && graph.stream_of(vertex).is_none() {
            indeterminate.push(id);
        }
    }
    indeterminate
}

/// Whether each task meets its records in the same order every time. That needs a source, or a single producer whose
/// own input is ordered: records from several producers arrive in any order.
fn has_ordered_input(graph: &Topology, vertex: &Vertex, is_ordered: &IdVec<VertexId, bool>) -> bool {
    match vertex.inputs[..] {
        [] => true,
        [only] => {
            let edge = &graph.edges[only];
            let producers = graph.vertices[edge.from].parallelism;
            let reads_one_producer = match edge.pattern {
                Pattern::Pointwise => producers <= vertex.parallelism,
                Pattern::AllToAll => producers <= 1,
            };
            reads_one_producer && is_ordered[edge.from]
        }
        _ => false,
    }
}

fn depends_on_order(graph: &Topology, vertex: &Vertex, repartition: Repartition) -> bool {
    // A pipelined edge cannot wait for all records to sort them.
    let has_unsorted_round_robin = vertex.outputs.iter().map(|&edge| &graph.edges[edge]).any(|edge| {
        edge.partitioner == Partitioner::RoundRobin
            && (repartition == Repartition::Rollback || edge.exchange.is_pipelined())
    });
    has_unsorted_round_robin
        || has_operator(vertex, Behaviour::OrderSensitive)
        || has_operator(vertex, Behaviour::KeyOrder)
}

fn has_operator(vertex: &Vertex, behaviour: Behaviour) -> bool {
    vertex.operators.iter().any(|operator| operator.behaviour() == behaviour)
}
