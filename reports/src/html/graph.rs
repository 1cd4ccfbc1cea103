//! Where each vertex and edge of a job's picture goes. Data flows from left to right.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::graph::Workload;
use wavetank_engine::ids::{JobId, TaskId, VertexId};
use wavetank_scenarios::describe::count;

use crate::text::shorten;

const BOX: (u32, u32) = (190, 76);
const GAP: (u32, u32) = (130, 22);
const MARGIN: u32 = 24;
const LONGEST_LABEL: usize = 26;

pub(super) struct Picture {
    pub job: String,
    pub width: u32,
    pub height: u32,
    pub nodes: Vec<Node>,
    pub arrows: Vec<Arrow>,
}

pub(super) struct Node {
    pub x: u32,
    pub y: u32,
    /// `alone`, `merged`, or `foreign` for a vertex of an earlier job.
    pub class: &'static str,
    pub name: String,
    /// The name, shortened, and what else there is to say.
    pub lines: Vec<String>,
}

pub(super) struct Arrow {
    pub path: String,
    pub is_pipelined: bool,
    pub label: [String; 2],
    pub x: u32,
    pub y: u32,
}

pub(super) fn picture(graph: &Workload, job: JobId) -> Picture {
    let edges = || {
        graph.jobs[job]
            .vertices
            .iter()
            .flat_map(|&vertex| &graph.vertices[vertex].inputs)
            .map(|&edge| &graph.edges[edge])
    };
    let shown: BTreeSet<VertexId> =
        edges().map(|edge| edge.from).chain(graph.jobs[job].vertices.iter().copied()).collect();
    // `cells` holds each vertex's column and row, and `heights` how many rows each column has.
    let (mut cells, mut heights) = (BTreeMap::<VertexId, (u32, u32)>::new(), BTreeMap::<u32, u32>::new());
    let mut order: Vec<VertexId> = graph.order.iter().copied().filter(|vertex| shown.contains(vertex)).collect();
    for &id in &order {
        // The inputs of another job's vertex are not shown.
        let inputs = if graph.vertices[id].job == job { &graph.vertices[id].inputs[..] } else { &[] };
        let column = inputs.iter().map(|&edge| cells[&graph.edges[edge].from].0 + 1).max().unwrap_or(0);
        cells.insert(id, (column, 0));
    }
    order.sort_by_key(|id| (cells[id].0, *id));
    for id in &order {
        let height = heights.entry(cells[id].0).or_default();
        cells.insert(*id, (cells[id].0, *height));
        *height += 1;
    }
    let corner = |id: &VertexId| (MARGIN + cells[id].0 * (BOX.0 + GAP.0), MARGIN + cells[id].1 * (BOX.1 + GAP.1));
    let mut region_numbers = BTreeMap::new();
    let nodes: Vec<Node> = order.iter().map(|id| node(graph, job, *id, corner(id), &mut region_numbers)).collect();
    let arrows = edges().map(|edge| {
        let ((from_x, from_y), (to_x, to_y)) = (corner(&edge.from), corner(&edge.to));
        let (left, from_y, to_y) = (from_x + BOX.0, from_y + BOX.1 / 2, to_y + BOX.1 / 2);
        let bend = GAP.0 / 2;
        let label = [edge.exchange.to_string(), edge.pattern.to_string()];
        // An edge that skips a column runs in the gap below its producer's row.
        let (path, x, y) = if to_x - left > GAP.0 {
            let (y, start, stop) = (from_y + (BOX.1 + GAP.1) / 2, left + GAP.0, to_x - GAP.0);
            let path = format!(
                "M{left} {from_y}C{0} {from_y} {0} {y} {start} {y}H{stop}C{1} {y} {1} {to_y} {to_x} {to_y}",
                left + bend,
                to_x - bend
            );
            (path, left + bend, y + 10)
        } else {
            let path = format!("M{left} {from_y}C{0} {from_y} {0} {to_y} {to_x} {to_y}", left + bend);
            (path, left + bend, (from_y + to_y) / 2)
        };
        Arrow { path, is_pipelined: edge.exchange.is_pipelined(), label, x, y }
    });
    Picture {
        job: graph.jobs[job].name.clone(),
        width: nodes.iter().map(|node| node.x + BOX.0 + MARGIN).max().unwrap_or(0),
        height: nodes.iter().map(|node| node.y + BOX.1 + MARGIN + GAP.1 / 2).max().unwrap_or(0),
        arrows: arrows.collect(),
        nodes,
    }
}

/// Regions of several tasks are numbered from 1 as they turn up.
fn node(graph: &Workload, job: JobId, id: VertexId, (x, y): (u32, u32), numbers: &mut BTreeMap<TaskId, usize>) -> Node {
    let vertex = &graph.vertices[id];
    let mut number = |task: TaskId| {
        let next = numbers.len() + 1;
        *numbers.entry(graph.regions.leader(task)).or_insert(next)
    };
    let regions: BTreeSet<usize> =
        vertex.tasks().filter(|&task| !graph.regions.is_alone(task)).map(&mut number).collect();
    let (class, regions) = match (regions.first(), regions.last()) {
        _ if vertex.job != job => ("foreign", format!("from {}", graph.jobs[vertex.job].name)),
        (Some(first), Some(last)) if first == last => ("merged", format!("in region {first}")),
        (Some(first), Some(last)) => ("merged", format!("in regions {first} to {last}")),
        _ => ("alone", "each task a region".into()),
    };
    let tasks = count(vertex.parallelism, "task") + if vertex.is_indeterminate { ", indeterminate" } else { "" };
    let sharing = vertex.sharing_group.as_ref().map(|group| format!("shares slots in {group}"));
    let lines = [vertex.name.clone(), tasks, regions].into_iter().chain(sharing);
    let lines = lines.map(|line| shorten(&line, LONGEST_LABEL)).collect();
    Node { x, y, class, name: vertex.name.clone(), lines }
}
