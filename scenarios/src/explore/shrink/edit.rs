//! The ways in which a scenario can be made simpler. Most act on its TOML table, so a new key is shrunk as it is.

use toml::{Table, Value};
use wavetank_engine::Part;
use wavetank_sim::{Distribution, Time};

use crate::file::read_text;
use crate::spec::format::{DurationSpec, EdgeSpec, JobSpec, VertexSpec};
use crate::spec::scenario::Scenario;

/// Keys that say what an entry is, or whose default is no simpler than a small value.
const KEPT_KEYS: [&str; 13] = [
    "format", "seed", "job", "vertex", "name", "source", "from", "to", "kind", "event", "without", "cluster", "workers",
];

/// Which part of a scenario may change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Area {
    All,
    Jobs,
    Cluster,
    Faults,
}

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

pub(super) struct Edit(Change);

enum Change {
    RemoveKey(Vec<Step>, String),
    RemoveItems(Vec<Step>, std::ops::Range<usize>),
    Lower(Vec<Step>, i64),
    /// Takes a vertex out of the middle, so that its consumers read what it read.
    Bypass {
        job: usize,
        vertex: usize,
    },
    Vertex {
        job: usize,
        vertex: usize,
        change: Box<dyn Fn(&mut VertexSpec)>,
    },
    Scenario(Box<dyn Fn(&mut Scenario)>),
}

/// Large steps first.
pub(super) fn edits(scenario: &Scenario, table: &Table, area: Area) -> Vec<Edit> {
    let covers = |other| area == Area::All || area == other;
    let mut changes = Vec::new();
    for (key, part) in [
        ("fault", Area::Faults),
        ("job", Area::Jobs),
        ("cluster", Area::Cluster),
        ("pool", Area::All),
        ("engine", Area::All),
        ("network", Area::All),
        ("disk", Area::All),
        ("store", Area::All),
    ] {
        if let Some(value) = table.get(key).filter(|_| covers(part)) {
            collect(value, &mut vec![Step::Key(key.into())], &mut changes);
        }
    }
    changes.sort_by_key(|change| !matches!(change, Change::RemoveItems(..)));
    if covers(Area::Cluster) {
        let workers = scenario.cluster.plain_workers();
        changes.extend(
            (1..workers.min(4))
                .map(|workers| Change::Scenario(Box::new(move |scenario| scenario.cluster.workers = Some(workers)))),
        );
        changes.push(Change::Scenario(Box::new(|scenario| scenario.cluster.slots = 1)));
    }
    for (job, spec) in scenario.jobs.iter().enumerate().filter(|_| covers(Area::Jobs)) {
        for (vertex, spec) in spec.vertices.iter().enumerate() {
            changes.push(Change::Bypass { job, vertex });
            changes.extend(fewer_lines(spec).into_iter().map(|source| Change::Vertex {
                job,
                vertex,
                change: Box::new(move |spec| spec.source = Some(source.clone())),
            }));
            changes.extend(fixed_durations(spec).into_iter().map(|time| Change::Vertex {
                job,
                vertex,
                change: Box::new(move |spec| spec.duration = time.into()),
            }));
        }
    }
    changes.into_iter().map(Edit).collect()
}

fn collect(value: &Value, path: &mut Vec<Step>, changes: &mut Vec<Change>) {
    let mut descend = |step, value: &Value, changes: &mut Vec<Change>| {
        path.push(step);
        collect(value, path, changes);
        path.pop();
    };
    let mut own = Vec::new();
    match value {
        Value::Table(table) => table
            .iter()
            .filter(|(key, _)| *key != "without" && *key != "skip")
            .for_each(|(key, value)| descend(Step::Key(key.clone()), value, &mut own)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.is_table())
            .for_each(|(index, item)| descend(Step::Index(index), item, &mut own)),
        _ => {}
    }
    match value {
        Value::Table(table) => changes.extend(
            table
                .keys()
                .filter(|key| !KEPT_KEYS.contains(&key.as_str()))
                .map(|key| Change::RemoveKey(path.clone(), key.clone())),
        ),
        // Halves, quarters and so on down to single entries. A list of plain values is only ever cut from its end.
        Value::Array(items) if items.iter().any(Value::is_table) || items.len() < 8 => {
            let sizes = std::iter::successors(Some(items.len()), |&size| (size > 1).then(|| size.div_ceil(2)));
            let ranges = sizes.flat_map(|size| {
                (0..items.len()).step_by(size.max(1)).rev().map(move |start| start..items.len().min(start + size))
            });
            changes.extend(ranges.map(|range| Change::RemoveItems(path.clone(), range)));
        }
        Value::Array(items) => changes.push(Change::RemoveItems(path.clone(), items.len() / 2..items.len())),
        &Value::Integer(number) => {
            let lower = [1, number / 2, number - number / 8, number - 1]
                .into_iter()
                .filter(|lower| (0..number).contains(lower));
            changes.extend(lower.map(|lower| Change::Lower(path.clone(), lower)));
        }
        _ => {}
    }
    changes.append(&mut own);
}

/// Each half of a text, and a short one spelt out so that the scenario needs no other file.
fn fewer_lines(vertex: &VertexSpec) -> Vec<Part> {
    let Some(source) = &vertex.source else { return Vec::new() };
    let number = |key| source.get(key).and_then(serde_json::Value::as_u64).map(|number| number as usize);
    let text_of = |key| source.get(key).and_then(serde_json::Value::as_str);
    let halves = |count: usize| {
        [0..count / 2, count / 2..count, 1..count, 0..count.max(1) - 1].into_iter().filter(move |_| count > 1)
    };
    if let Some(text) = text_of("text") {
        let lines: Vec<&str> = text.lines().collect();
        return halves(lines.len()).map(|half| Part::keyed("text", lines[half].join("\n"))).collect();
    }
    let Some(text) = text_of("lines").and_then(|path| read_text(path.as_ref(), u64::MAX - 1).ok()) else {
        return Vec::new();
    };
    let skip = number("skip").unwrap_or(0);
    let lines: Vec<&str> = text.lines().skip(skip).take(number("take").unwrap_or(usize::MAX)).collect();
    let spelt_out = (lines.len() <= 8).then(|| Part::keyed("text", lines.join("\n")));
    spelt_out
        .into_iter()
        .chain(halves(lines.len()).map(|half| source.clone().with("skip", skip + half.start).with("take", half.len())))
        .collect()
}

fn fixed_durations(vertex: &VertexSpec) -> Vec<Time> {
    match &vertex.duration {
        DurationSpec::Drawn(Distribution::Uniform { min, max }) => vec![*min, *max],
        DurationSpec::Listed(list) => list.iter().copied().max().into_iter().collect(),
        DurationSpec::Drawn(_) => Vec::new(),
    }
}

impl Edit {
    /// `table` is the scenario's. The result may have loose ends.
    pub fn apply(&self, scenario: &Scenario, table: &Table) -> Option<Scenario> {
        let in_table = |path: &[Step], change: &dyn Fn(&mut Value) -> Option<()>| {
            let mut root = Value::Table(table.clone());
            change(path.iter().try_fold(&mut root, |value, step| match step {
                Step::Key(key) => value.get_mut(key),
                Step::Index(index) => value.get_mut(*index),
            })?)?;
            scenario.with_table(std::mem::take(root.as_table_mut()?))
        };
        let in_place = |change: &dyn Fn(&mut Scenario)| {
            let mut changed = scenario.clone();
            change(&mut changed);
            Some(changed)
        };
        match &self.0 {
            Change::RemoveKey(path, key) => in_table(path, &|value| value.as_table_mut()?.remove(key).map(drop)),
            Change::RemoveItems(path, range) => {
                in_table(path, &|value| value.as_array_mut().map(|items| drop(items.drain(range.clone()))))
            }
            Change::Lower(path, number) => in_table(path, &|value| {
                *value = (*number).into();
                Some(())
            }),
            &Change::Bypass { job, vertex } => in_place(&|scenario| bypass(&mut scenario.jobs[job], vertex)),
            Change::Vertex { job, vertex, change } => {
                in_place(&|scenario| change(&mut scenario.jobs[*job].vertices[*vertex]))
            }
            Change::Scenario(change) => in_place(change),
        }
    }
}

/// Its source goes to its consumers if it read none, and its sink to its producers if it had none.
fn bypass(job: &mut JobSpec, index: usize) {
    let gone = job.vertices.remove(index);
    let (inputs, outputs): (Vec<EdgeSpec>, Vec<EdgeSpec>) = job
        .edges
        .extract_if(.., |edge| edge.from == gone.name || edge.to == gone.name)
        .partition(|edge| edge.to == gone.name);
    job.edges.extend(
        outputs
            .iter()
            .flat_map(|output| inputs.iter().map(|input| EdgeSpec { from: input.from.clone(), ..output.clone() })),
    );
    for vertex in &mut job.vertices {
        if outputs.iter().any(|edge| edge.to == vertex.name) && job.edges.iter().all(|edge| edge.to != vertex.name) {
            vertex.source = gone.source.clone();
        }
        if inputs.iter().any(|edge| edge.from == vertex.name) && job.edges.iter().all(|edge| edge.from != vertex.name) {
            vertex.sink = gone.sink.clone();
        }
    }
}
