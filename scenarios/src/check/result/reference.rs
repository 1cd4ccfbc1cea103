//! The right answer, from a sequential evaluator that shares only the operators with the engine.
//!
//! Not every job has one right answer. The evaluator therefore also works out how much of each vertex's output is the
//! same in every correct run.

use std::mem;

use wavetank_engine::graph::{Edge, Partitioner, Pattern, RecordPartitioner, Vertex};
use wavetank_engine::ids::{IdVec, JobId, TaskId, VertexId};
use wavetank_engine::operator::{Behaviour, Chain, OperatorFactory, TaskError};
use wavetank_engine::{Record, Setup};

/// What all correct runs agree on. At the least they agree on the records of all tasks together, once `pending` has
/// been applied to them.
#[derive(Clone, Copy)]
pub(super) struct Certainty<'a> {
    /// Whether they agree on which task has which records.
    is_placed: bool,
    /// Whether they agree on the order of each task's records.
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
            Behaviour::Aggregate | Behaviour::KeyOrder if self.is_exact() => Some(self),
            Behaviour::OrderSensitive if self.is_exact() && self.is_ordered => Some(self),
            combine @ Behaviour::Combine(_) if self.pending.is_none_or(|pending| pending.behaviour() == combine) => {
                Some(Certainty { pending: (!self.is_placed).then_some(operator), ..self })
            }
            _ => None,
        }
    }
}

/// Where a job's computation began.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobStart {
    /// In the job itself.
    Fresh,
    /// In an earlier job, whose savepoint it resumes.
    Resumed,
    /// In an earlier job with another parallelism. Only keys keep their records together across such a change.
    Rescaled,
    /// In a job that computes something else.
    Foreign,
}

pub(super) struct Answer<'a> {
    pub certainty: Certainty<'a>,
    /// The records of all tasks, task after task. `lengths` says how many are each task's.
    pub records: Vec<Record>,
    lengths: Vec<usize>,
}

/// Returns an answer for each wanted result vertex that has one. The ancestors of a wanted vertex must be wanted too.
pub(super) fn evaluate<'a>(
    setup: &'a Setup,
    seed: u64,
    is_wanted: &IdVec<VertexId, bool>,
    starts: &IdVec<JobId, JobStart>,
) -> IdVec<VertexId, Option<Answer<'a>>> {
    let graph = &setup.graph;
    let mut answers: IdVec<VertexId, Option<Answer>> = graph.vertices.map(|_| None);
    let mut readers = graph.vertices.map(|vertex| vertex.outputs.len());
    for &id in graph.order.iter().filter(|&&id| is_wanted[id]) {
        let vertex = &graph.vertices[id];
        answers[id] = evaluate_vertex(setup, seed, vertex, starts[vertex.job], &answers);
        for from in graph.vertices[id].inputs.iter().map(|&edge| graph.edges[edge].from) {
            readers[from] -= 1;
            if readers[from] == 0 {
                answers[from] = None;
            }
        }
    }
    answers
}

fn evaluate_vertex<'a>(
    setup: &'a Setup,
    seed: u64,
    vertex: &'a Vertex,
    start: JobStart,
    answers: &IdVec<VertexId, Option<Answer<'a>>>,
) -> Option<Answer<'a>> {
    let graph = &setup.graph;
    let is_fixed = vertex.splits.is_none();
    let is_rescaled = start == JobStart::Rescaled;
    let is_placed = (is_fixed || vertex.parallelism == 1) && !is_rescaled;
    if start == JobStart::Foreign {
        return None;
    }
    let mut certainty = Certainty { is_placed, is_ordered: is_fixed && start == JobStart::Fresh, pending: None };
    for (position, edge) in vertex.inputs.iter().map(|&edge| &graph.edges[edge]).enumerate() {
        let mut arriving = certainty_after_edge(setup, edge, answers[edge.from].as_ref()?.certainty);
        match (edge.pattern, edge.partitioner) {
            (_, Partitioner::Broadcast) if is_rescaled => return None,
            (Pattern::AllToAll, Partitioner::Key) => {}
            _ => arriving.is_placed &= !is_rescaled,
        }
        certainty = if position == 0 { arriving } else { certainty.with(arriving)? };
    }
    for operator in &vertex.operators {
        certainty = certainty.after(operator)?;
        // The operator may have changed the keys.
        certainty.is_placed &= !is_rescaled;
    }

    let mut routed = route(setup, vertex, answers)?.into_iter();
    let keyed = |(_, operator): &(usize, &OperatorFactory)| {
        operator.behaviour() == Behaviour::KeyOrder && !certainty.is_ordered
    };
    let keyed: Vec<usize> = vertex.operators.iter().enumerate().filter(keyed).map(|(position, _)| position).collect();
    let mut answer = Answer { certainty, records: Vec::new(), lengths: Vec::new() };
    let mut inputs = vec![Vec::new(); vertex.inputs.len().max(1)];
    for (index, task) in (0..).zip(vertex.tasks()) {
        for (input, records) in inputs.iter_mut().zip(&mut routed) {
            *input = records;
        }
        if let Some(source) = &vertex.source {
            let parts = vertex.splits.unwrap_or(vertex.parallelism);
            let own = (index..parts).step_by(vertex.parallelism as usize).map(|part| source.read(part, parts));
            let read = own.reduce(concatenate).unwrap_or_default();
            inputs[0] = concatenate(read, mem::take(&mut inputs[0]));
        }
        for &position in &keyed {
            // The order of a key's values cannot matter if they are all the same.
            let records = sorted(apply(setup, seed, task, &vertex.operators[..position], inputs.clone()).ok()?);
            if records.windows(2).any(|pair| pair[0].key == pair[1].key && pair[0].value != pair[1].value) {
                return None;
            }
        }
        // An operator that fails here may be one that fails only on a first attempt, so that is no verdict.
        let records = apply(setup, seed, task, &vertex.operators, inputs.iter_mut().map(mem::take)).ok()?;
        answer.lengths.push(records.len());
        answer.records.extend(records);
    }
    Some(answer)
}

/// Returns what arrives at the vertex: task after task, the records of each of its inputs.
fn route(setup: &Setup, vertex: &Vertex, answers: &IdVec<VertexId, Option<Answer>>) -> Option<Vec<Vec<Record>>> {
    let (graph, inputs) = (&setup.graph, vertex.inputs.len());
    let mut routed = vec![Vec::new(); vertex.parallelism as usize * inputs];
    for (input, &edge) in vertex.inputs.iter().enumerate() {
        let from = graph.edges[edge].from;
        let Answer { records, lengths, .. } = answers[from].as_ref()?;
        let mut rest = records.as_slice();
        for (producer, &length) in graph.vertices[from].tasks().zip(lengths) {
            let produced = rest.split_off(..length)?;
            for (consumer, bucket) in RecordPartitioner::new(graph, edge, producer).partition(produced) {
                routed[graph.index(consumer) as usize * inputs + input].extend(bucket);
            }
        }
    }
    Some(routed)
}

fn certainty_after_edge<'a>(setup: &Setup, edge: &Edge, sent: Certainty<'a>) -> Certainty<'a> {
    let [producers, consumers] = [edge.from, edge.to].map(|end| setup.graph.vertices[end].parallelism);
    // How records are dealt round-robin, and in which order such a task writes them, is the engine's to choose.
    let is_round_robin = setup.graph.vertices[edge.from]
        .outputs
        .iter()
        .any(|&edge| setup.graph.edges[edge].partitioner == Partitioner::RoundRobin);
    let is_ordered = sent.is_exact() && sent.is_ordered && !is_round_robin;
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
    inputs: impl IntoIterator<Item = Vec<Record>>,
) -> Result<Vec<Record>, TaskError> {
    let mut context = setup.graph.context(seed, task);
    let mut chain = Chain::open(operators, &mut context)?;
    let mut output = Vec::new();
    for (input, records) in inputs.into_iter().enumerate() {
        output = concatenate(output, chain.process(input, records, &mut context)?);
    }
    Ok(concatenate(output, chain.finish(&mut context)?))
}

/// One of the two is usually empty, and then nothing is copied.
fn concatenate(mut records: Vec<Record>, more: Vec<Record>) -> Vec<Record> {
    if records.is_empty() {
        return more;
    }
    records.extend(more);
    records
}

pub(crate) fn sorted(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_unstable();
    records
}
