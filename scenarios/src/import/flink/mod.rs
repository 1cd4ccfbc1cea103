//! A Flink plan as a scenario: the stream plan, the job plan, or the job plan as the REST API wraps it. A plan has a
//! graph and nothing else, so all costs are defaults.

mod chain;
mod name;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use wavetank_engine::graph::{Exchange, Partitioner, Pattern};
use wavetank_engine::settings::{Preset, Restart};
use wavetank_sim::Time;

use super::{Import, json_problem};
use crate::describe::count;
use crate::error::Error;
use crate::file::read_text_from;
use crate::spec::format::{EdgeSpec, JobSpec, VertexSpec};
use crate::spec::provenance::Notes;
use crate::spec::scenario::Scenario;

const LARGEST_PLAN: u64 = 64 << 20;
const USUAL_DURATION: Time = Time::from_secs(1);
const USUAL_PARALLELISM: u32 = 4;

#[derive(Deserialize)]
struct Plan {
    plan: Option<Box<Plan>>,
    jid: Option<String>,
    name: Option<String>,
    #[serde(rename = "type")]
    mode: Option<String>,
    #[serde(default)]
    nodes: Vec<Node>,
}

/// An operator of a stream plan, or a vertex of a job plan.
#[derive(Deserialize)]
struct Node {
    id: Value,
    #[serde(rename = "type")]
    name: Option<String>,
    #[serde(alias = "contents", default)]
    description: String,
    parallelism: i64,
    #[serde(alias = "predecessors", default)]
    inputs: Vec<Input>,
}

#[derive(Deserialize)]
struct Input {
    id: Value,
    #[serde(default)]
    ship_strategy: String,
    exchange: Option<String>,
}

impl Input {
    fn is(&self, strategy: &str) -> bool {
        self.ship_strategy.trim().eq_ignore_ascii_case(strategy)
    }
}

/// Whether a plan's keys come before any event's.
pub(super) fn is_plan(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    let first =
        |keys: &[&str]| keys.iter().filter_map(|key| head.find(&format!("\"{key}\""))).min().unwrap_or(usize::MAX);
    first(&["nodes", "plan", "jid"]) < first(&["Event"])
}

pub(super) fn import(path: &Path, file: impl Read) -> Result<Import, Error> {
    let mut plan: Plan = serde_json::from_str(&read_text_from(path, file, LARGEST_PLAN)?).map_err(|error| {
        let message = format!("this is not a Flink plan: at column {}, {}", error.column(), json_problem(&error));
        Error::new(path.display(), message).on_line(error.line())
    })?;
    plan = plan.plan.take().map_or(plan, |inner| *inner);
    let refuse = |message| Error::new(path.display(), message);
    let is_chained = plan.jid.is_some() || plan.nodes.iter().all(|node| node.name.is_none());
    let is_batch = plan.mode.is_some_and(|mode| mode.eq_ignore_ascii_case("batch"));
    let nodes = in_order(plan.nodes).map_err(refuse)?;
    let nodes = if is_chained { nodes } else { chain::chain(nodes) };

    let mut scenario = Scenario { engine: Preset::Flink.settings(), ..Scenario::default() };
    scenario.engine.restart = Restart::exponential();
    let name = plan.name.filter(|name| !name.trim().is_empty()).unwrap_or("job".into());
    let job = job(name, &nodes, is_batch).map_err(refuse)?;
    let widest = job.vertices.iter().map(|vertex| vertex.parallelism).max();
    (scenario.cluster.workers, scenario.cluster.slots) = (widest, 1);
    scenario.jobs.push(job);

    let unset = nodes.iter().filter(|node| node.parallelism < 0).count();
    let assumptions = [
        Some(format!("A plan has no costs or cluster: each task takes {USUAL_DURATION} on finite input, on {} of one slot.", count(widest.unwrap_or(0), "worker"))),
        Some(match is_batch {
            true => "A plan has no slot sharing groups: each vertex has its own, as in batch mode.".into(),
            false => "A plan has no slot sharing groups: all vertices share `default`.".into(),
        }),
        Some("A plan has no restart strategy or checkpoints: the job restarts with an exponential delay, and takes none.".into()),
        (!is_chained).then(|| {
            "A stream plan has no chaining hints or runtime mode: all that can chain does, and edges are pipelined. The job plan tells both.".into()
        }),
        (unset > 0).then(|| format!("Flink was left to choose the parallelism of {unset} of the vertices: each has {USUAL_PARALLELISM}.")),
    ];
    let notes = Notes { warnings: Vec::new(), assumptions: assumptions.into_iter().flatten().collect() };
    let source = format!("a Flink {} plan", if is_chained { "job" } else { "stream" });
    Ok(Import::new(path, source, scenario, notes, None))
}

/// Producers first, and otherwise as listed.
fn in_order(nodes: Vec<Node>) -> Result<Vec<Node>, String> {
    let mut positions = BTreeMap::new();
    if let Some((twin, _)) =
        nodes.iter().zip(0..).find(|(node, position)| positions.insert(node.id.to_string(), *position).is_some())
    {
        return Err(format!("two nodes have the id {}", twin.id));
    }
    let (mut consumers, mut unmet) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
    for (position, node) in nodes.iter().enumerate() {
        for input in &node.inputs {
            let missing = || format!("node {} reads node {}, which is not in the plan", node.id, input.id);
            let producer: usize = *positions.get(&input.id.to_string()).ok_or_else(missing)?;
            consumers[producer].push(position);
            unmet[position] += 1;
        }
    }
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&position| unmet[position] == 0).collect();
    let (mut left, mut ordered) = (nodes.into_iter().map(Some).collect::<Vec<_>>(), Vec::new());
    while let Some(position) = ready.pop_first() {
        ordered.extend(left[position].take());
        for &consumer in &consumers[position] {
            unmet[consumer] -= 1;
            ready.extend((unmet[consumer] == 0).then_some(consumer));
        }
    }
    match left.iter().flatten().next() {
        Some(node) => Err(format!("node {} lies on or behind a cycle, and iterations are not supported", node.id)),
        None if ordered.is_empty() => Err("the plan has no `nodes`".into()),
        None => Ok(ordered),
    }
}

fn job(name: String, nodes: &[Node], is_batch: bool) -> Result<JobSpec, String> {
    let (mut job, mut names, mut uses) = (JobSpec::new(name), BTreeMap::<String, String>::new(), BTreeMap::new());
    for (node, number) in nodes.iter().zip(1..) {
        let parallelism = match node.parallelism {
            -1 => USUAL_PARALLELISM,
            stated @ 1..=32_768 => stated as u32,
            stated => {
                return Err(format!("node {} has the parallelism {stated}, and Flink allows 1 to 32768", node.id));
            }
        };
        let description = name::unescaped(&node.description);
        let name = node.name.clone().unwrap_or_else(|| name::from_description(&description));
        let name = if name.trim().is_empty() { "vertex".into() } else { name };
        let name = match *uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name,
            nth => format!("{name} ({nth})"),
        };
        let mut vertex = VertexSpec::new(name.clone(), parallelism);
        (vertex.id, vertex.duration) = (node.id.as_str().map(String::from), USUAL_DURATION.into());
        vertex.description = Some(description).filter(|text| !text.is_empty() && *text != name);
        vertex.slot_sharing_group = (is_batch && number > 1).then(|| format!("default-{number}"));
        job.vertices.push(vertex);
        for input in &node.inputs {
            job.edges.push(edge(&names[&input.id.to_string()], &name, input)?);
        }
        names.insert(node.id.to_string(), name);
    }
    Ok(job)
}

fn edge(from: &str, to: &str, input: &Input) -> Result<EdgeSpec, String> {
    let mut edge = EdgeSpec::new(from, to);
    if input.is("forward") || input.is("rescale") {
        edge.pattern = Pattern::Pointwise;
    }
    edge.partitioner = input.is("broadcast").then_some(Partitioner::Broadcast);
    edge.exchange = match input.exchange.as_deref().map(|name| name.trim().to_lowercase()).as_deref() {
        None | Some("pipelined_bounded" | "pipelined_approximate") => Exchange::PipelinedBounded,
        Some("pipelined") => Exchange::Pipelined,
        // A hybrid consumer need not run with its producer, so it is in a region of its own.
        Some("blocking" | "hybrid_full" | "hybrid_selective") => Exchange::Blocking,
        Some("blocking_persistent") => Exchange::BlockingPersistent,
        Some(other) => return Err(format!("the edge from node {} has the unknown exchange {other:?}", input.id)),
    };
    Ok(edge)
}
