//! The right answer, from a sequential evaluator that shares only the operators with the engine.
//!
//! Not every job has one right answer. The evaluator therefore also works out how much of each vertex's output is the
//! same in every correct run.

use wavetank_engine::graph::{Edge, Partitioner, Pattern, Vertex};
use wavetank_engine::ids::{IdVec, TaskId, VertexId};
use wavetank_engine::operator::{Behaviour, Chain, Dealer, OperatorFactory, TaskContext, TaskError};
use wavetank_engine::{Record, Setup};

/// What all correct runs agree on. At the least it is the records of all tasks together, once `pending` is applied.
#[derive(Clone, Copy)]
pub(super) struct Certainty<'a> {
    /// Which task has which records.
    is_placed: bool,
    /// In which order it has them.
    is_ordered: bool,
    /// A combining operator that has seen only parts of each key.
    pub pending: Option<&'a OperatorFactory>,
}

impl<'a> Certainty<'a> {
    fn is_exact(self) -> bool {
        self.is_placed && self.pending.is_none()
    }

    fn with(self, other: Certainty<'a>) -> Option<Certainty<'a>> {
        let agree = self.pending.zip(other.pending).is_none_or(|(one, other)| one.behaviour() == other.behaviour());
        agree.then_some(Certainty {
            is_placed: self.is_placed && other.is_placed,
            is_ordered: false,
            pending: self.pending.or(other.pending),
        })
    }

    fn after(self, operator: &'a OperatorFactory) -> Option<Certainty<'a>> {
        match operator.behaviour() {
            Behaviour::PerRecord if self.pending.is_none() => Some(self),
            Behaviour::Aggregate if self.is_exact() => Some(self),
            Behaviour::OrderSensitive if self.is_exact() && self.is_ordered => Some(self),
            combine @ Behaviour::Combine(_) if self.pending.is_none_or(|pending| pending.behaviour() == combine) => {
                Some(Certainty { pending: (!self.is_placed).then_some(operator), ..self })
            }
            _ => None,
        }
    }
}

pub(super) struct Answer<'a> {
    pub certainty: Certainty<'a>,
    /// Task by task.
    pub records: Vec<Vec<Record>>,
}

/// An answer for each wanted result vertex that has one. The ancestors of a wanted vertex must be wanted too.
pub(super) fn evaluate<'a>(
    setup: &'a Setup,
    seed: u64,
    is_wanted: &IdVec<VertexId, bool>,
) -> IdVec<VertexId, Option<Answer<'a>>> {
    let graph = &setup.graph;
    let mut answers: IdVec<VertexId, Option<Answer>> = graph.vertices.map(|_| None);
    let mut readers = graph.vertices.map(|vertex| vertex.outputs.len());
    for &id in graph.order.iter().filter(|&&id| is_wanted[id]) {
        answers[id] = evaluate_vertex(setup, seed, &graph.vertices[id], &answers);
        for from in graph.vertices[id].inputs.iter().map(|&edge| graph.edges[edge].from) {
            readers[from] -= 1;
            answers[from].take_if(|_| readers[from] == 0);
        }
    }
    answers
}

fn evaluate_vertex<'a>(
    setup: &'a Setup,
    seed: u64,
    vertex: &'a Vertex,
    answers: &IdVec<VertexId, Option<Answer<'a>>>,
) -> Option<Answer<'a>> {
    let graph = &setup.graph;
    let is_fixed = vertex.splits.is_none();
    let mut certainty =
        Certainty { is_placed: is_fixed || vertex.parallelism == 1, is_ordered: is_fixed, pending: None };
    for (position, edge) in vertex.inputs.iter().map(|&edge| &graph.edges[edge]).enumerate() {
        let arriving = across(setup, edge, answers[edge.from].as_ref()?.certainty);
        certainty = if position == 0 { arriving } else { certainty.with(arriving)? };
    }
    let certainty = vertex.operators.iter().try_fold(certainty, Certainty::after)?;

    let mut inputs: Vec<Vec<Vec<Record>>> =
        vec![vec![Vec::new(); vertex.inputs.len().max(1)]; vertex.parallelism as usize];
    if let Some(source) = &vertex.source {
        let parts = vertex.splits.unwrap_or(vertex.parallelism);
        (0..parts).for_each(|part| inputs[(part % vertex.parallelism) as usize][0].extend(source.read(part, parts)));
    }
    for (input, &id) in vertex.inputs.iter().enumerate() {
        let edge = &graph.edges[id];
        for (producer, records) in graph.vertices[edge.from].tasks().zip(&answers[edge.from].as_ref()?.records) {
            for (consumer, bucket) in Dealer::new(graph, id, producer).deal(records) {
                inputs[graph.index(consumer) as usize][input].extend(bucket);
            }
        }
    }
    // An operator that fails here may be one that fails only on a first attempt, so that is no verdict.
    let records =
        vertex.tasks().zip(inputs).map(|(task, inputs)| apply(setup, seed, task, &vertex.operators, inputs).ok());
    Some(Answer { certainty, records: records.collect::<Option<_>>()? })
}

fn across<'a>(setup: &Setup, edge: &Edge, sent: Certainty<'a>) -> Certainty<'a> {
    let [producers, consumers] = [edge.from, edge.to].map(|end| setup.graph.vertices[end].parallelism);
    // How records are dealt round-robin, and in which order such a task writes them, is the engine's to choose.
    let deals = setup.graph.vertices[edge.from]
        .outputs
        .iter()
        .any(|&edge| setup.graph.edges[edge].partitioner == Partitioner::RoundRobin);
    let is_ordered = sent.is_exact() && sent.is_ordered && !deals;
    let is_placed = match edge.partitioner {
        _ if consumers == 1 => true,
        Partitioner::RoundRobin => false,
        _ => edge.pattern == Pattern::AllToAll || sent.is_placed,
    };
    let reads_one = producers <= if edge.pattern == Pattern::Pointwise { consumers } else { 1 };
    Certainty { is_placed, is_ordered: is_ordered && reads_one, pending: sent.pending }
}

pub(super) fn apply(
    setup: &Setup,
    seed: u64,
    task: TaskId,
    operators: &[OperatorFactory],
    inputs: Vec<Vec<Record>>,
) -> Result<Vec<Record>, TaskError> {
    let mut context = TaskContext::new(&setup.graph, seed, task);
    let (mut chain, mut output) = (Chain::open(operators, &mut context)?, Vec::new());
    for (input, records) in inputs.into_iter().enumerate() {
        output.extend(chain.process(input, records, &mut context)?);
    }
    output.extend(chain.finish(&mut context)?);
    Ok(output)
}

pub(super) fn sorted(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_unstable();
    records
}
