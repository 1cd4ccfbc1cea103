//! Reads a Flink plan as a scenario: the stream plan, the job plan, or the job plan as the REST API wraps it. A plan
//! has a graph and nothing else, so all costs are defaults.

mod chain;
mod name;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use plan::{Input, Node, Plan};
use wavetank_engine::graph::{Exchange, Partitioner, Pattern};
use wavetank_engine::settings::{Preset, Restart};
use wavetank_sim::Time;

use super::json::json_problem;
use super::translation::Translation;
use crate::describe::count;
use crate::error::Error;
use crate::file::read_text_from;
use crate::spec::format::{EdgeSpec, JobSpec, VertexSpec};
use crate::spec::{Notes, Scenario};

const LARGEST_PLAN: u64 = 64 << 20;
const USUAL_DURATION: Time = Time::from_secs(1);
const USUAL_PARALLELISM: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
enum RuntimeMode {
    Batch,
    Streaming,
}

/// Returns whether the file is a plan, which it is if one of a plan's keys comes before the key of a Spark event.
pub(super) fn is_plan(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    let first =
        |keys: &[&str]| keys.iter().filter_map(|key| head.find(&format!("\"{key}\""))).min().unwrap_or(usize::MAX);
    first(&["nodes", "plan", "jid"]) < first(&["Event"])
}

pub(super) fn import(path: &Path, file: impl Read) -> Result<Translation, Error> {
    let mut plan: Plan = serde_json::from_str(&read_text_from(path, file, LARGEST_PLAN)?).map_err(|error| {
        let message = format!("this is not a Flink plan: at column {}, {}", error.column(), json_problem(&error));
        Error::new(path.display(), message).on_line(error.line())
    })?;
    plan = plan.plan.take().map_or(plan, |inner| *inner);
    let refuse = |message| Error::new(path.display(), message);
    let is_chained = plan.jid.is_some() || plan.nodes.iter().all(|node| node.name.is_none());
    let is_batch = plan.mode.is_some_and(|mode| mode.eq_ignore_ascii_case("batch"));
    let mode = if is_batch { RuntimeMode::Batch } else { RuntimeMode::Streaming };
    let nodes = in_order(plan.nodes).map_err(refuse)?;
    let nodes = if is_chained { nodes } else { chain::chain(nodes) };

    let mut scenario = Scenario { engine: Preset::Flink.settings(), ..Scenario::default() };
    scenario.engine.restart = Restart::exponential();
    let name = plan.name.filter(|name| !name.trim().is_empty()).unwrap_or("job".into());
    let job = job(name, &nodes, mode).map_err(refuse)?;
    let widest = job.vertices.iter().map(|vertex| vertex.parallelism).max();
    scenario.cluster.workers = widest;
    scenario.cluster.slots = 1;
    scenario.jobs.push(job);

    let workers = count(widest.unwrap_or(0), "worker");
    let sharing = match mode {
        RuntimeMode::Batch => "each vertex has its own, as in batch mode",
        RuntimeMode::Streaming => "all vertices share `default`",
    };
    let mut assumptions =
        vec![
format!("A plan has no costs or cluster: each task takes {USUAL_DURATION} on finite input, on {workers} of one slot."),
format!("A plan has no slot sharing groups: {sharing}."),
"A plan has no restart strategy or checkpoints: the job restarts with an exponential delay, and takes none.".into(),
];
    if !is_chained {
        assumptions.push(
            "A stream plan has no chaining hints or runtime mode: all that can chain does, and edges are pipelined. \
             The job plan tells both."
                .into(),
        );
    }
    let unset = nodes.iter().filter(|node| node.parallelism < 0).count();
    if unset > 0 {
        assumptions.push(format!(
            "Flink was left to choose the parallelism of {unset} of the vertices: each has {USUAL_PARALLELISM}."
        ));
    }
    let source = format!("a Flink {} plan", if is_chained { "job" } else { "stream" });
    Ok(Translation { source, scenario, notes: Notes { warnings: Vec::new(), assumptions }, recording: None })
}

/// Sorts the nodes so that producers come first. Otherwise they stay as listed.
fn in_order(nodes: Vec<Node>) -> Result<Vec<Node>, String> {
    let mut positions = BTreeMap::new();
    for (position, node) in nodes.iter().enumerate() {
        if positions.insert(node.id.to_string(), position).is_some() {
            return Err(format!("two nodes have the id {}", node.id));
        }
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
    let mut left: Vec<Option<Node>> = nodes.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    while let Some(position) = ready.pop_first() {
        ordered.extend(left[position].take());
        for &consumer in &consumers[position] {
            unmet[consumer] -= 1;
            if unmet[consumer] == 0 {
                ready.insert(consumer);
            }
        }
    }
    match left.iter().flatten().next() {
        Some(node) => Err(format!("node {} lies on or behind a cycle, and iterations are not supported", node.id)),
        None if ordered.is_empty() => Err("the plan has no `nodes`".into()),
        None => Ok(ordered),
    }
}

fn job(name: String, nodes: &[Node], mode: RuntimeMode) -> Result<JobSpec, String> {
    let mut job = JobSpec::new(name);
    let mut names = BTreeMap::<String, String>::new();
    let mut uses = BTreeMap::new();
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
        vertex.id = node.id.as_str().map(String::from);
        vertex.duration = USUAL_DURATION.into();
        vertex.description = Some(description).filter(|text| !text.is_empty() && *text != name);
        vertex.slot_sharing_group = (mode == RuntimeMode::Batch && number > 1).then(|| format!("default-{number}"));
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
