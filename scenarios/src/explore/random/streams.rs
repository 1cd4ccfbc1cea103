//! Streaming jobs: sources at a rate, keyed state, checkpoints, and now and then a stop and a job that resumes.

use wavetank_engine::Part;
use wavetank_engine::graph::{Exchange, Partitioner, Pattern};
use wavetank_sim::{Distribution, Size, Stream, Time};

use crate::explore::sample::Dice;
use crate::spec::format::{CheckpointSpec, DurationSpec, EdgeSpec, Fault, FaultKind, JobSpec, VertexSpec};
use crate::spec::scenario::Scenario;

pub(super) fn draw(scenario: &mut Scenario, dice: &mut Stream) {
    let length = dice.millis(&[200, 500, 1500]);
    let job = draw_job(length, dice);
    let resumed = dice.maybe(0.25, |dice| resumption(&job, dice));
    if resumed.is_some() {
        let at = Time::from_millis(dice.below(length.as_millis_f64() as u64));
        scenario.faults.push(Fault { at: Some(at), job: Some(job.name.clone()), ..Fault::new(FaultKind::Stop) });
    }
    scenario.jobs = [job].into_iter().chain(resumed).collect();
}

fn draw_job(length: Time, dice: &mut Stream) -> JobSpec {
    let mut job = JobSpec::new("j0");
    job.checkpoint = dice.maybe(0.95, |dice| draw_checkpoints(length, dice));
    // Pointwise edges between equal vertices make several regions.
    let (pointwise, width) = (dice.one_of(&[0.0, 0.0, 0.3, 1.0]), dice.between(2, 3));
    let (sharing, mut is_numeric) = (dice.chance(0.5), true);
    for (index, name) in ["a", "b", "c", "d"].into_iter().take(dice.one_of(&[1, 2, 2, 2, 3, 3, 4])).enumerate() {
        let mut vertex = VertexSpec::new(name, if pointwise == 1.0 { width } else { dice.between(1, 3) });
        let longest = length.scale(dice.one_of(&[0.05, 0.3, 1.5]));
        vertex.duration = DurationSpec::Drawn(Distribution::uniform(Time::from_millis(5), longest));
        vertex.output_size = Size(dice.one_of(&[0, 0, 0, 20_000_000]));
        vertex.batches = dice.one_of(&[2, 4, 8]);
        vertex.slot_sharing_group = sharing.then(|| "g0".into());
        let inputs: &[usize] = match index {
            0 => &[],
            1 if dice.chance(0.15) => &[],
            2.. if dice.chance(0.4) => &[index - 2, index - 1],
            _ => &[index - 1],
        };
        if inputs.is_empty() {
            draw_source(&mut vertex, length, dice);
        }
        job.edges.extend(inputs.iter().map(|&input| draw_edge(&job.vertices[input].name, name, pointwise, dice)));
        vertex.operators = draw_operators(inputs.len(), &mut is_numeric, dice);
        job.vertices.push(vertex);
    }
    for vertex in job.vertices.iter_mut().filter(|vertex| job.edges.iter().all(|edge| edge.from != vertex.name)) {
        vertex.sink = Some(dice.one_of(&["transactional", "transactional", "transactional", "at-least-once"]).into());
    }
    job
}

fn draw_checkpoints(length: Time, dice: &mut Stream) -> CheckpointSpec {
    let interval = Time::from_millis(length.as_millis_f64() as u64 / dice.one_of(&[2, 4, 4, 10]));
    CheckpointSpec {
        interval: Some(interval),
        timeout: dice.maybe(0.3, |dice| interval * dice.between(1, 3)).unwrap_or(CheckpointSpec::default().timeout),
        min_pause: dice.millis(&[0, 0, 0, 50]),
        max_concurrent: dice.one_of(&[1, 1, 2, 3]),
        snapshot_time: dice.millis(&[0, 0, 0, 20]),
        restore_time: dice.millis(&[0, 0, 0, 50]),
    }
}

fn draw_source(vertex: &mut VertexSpec, length: Time, dice: &mut Stream) {
    let records = dice.between(8, 30);
    let rate = (f64::from(records) / length.as_secs_f64()).ceil() as u32;
    let source = Part::keyed("range", records);
    vertex.source = Some(if dice.chance(0.85) { source.with("rate", rate) } else { source });
    vertex.splits = dice.maybe(0.35, |dice| dice.between(2, 12));
    vertex.stoppable = dice.chance(0.95);
}

fn draw_edge(from: &str, to: &str, pointwise: f64, dice: &mut Stream) -> EdgeSpec {
    let mut edge = EdgeSpec::new(from, to);
    edge.exchange = dice.one_of(&[Exchange::Pipelined, Exchange::PipelinedBounded, Exchange::PipelinedBounded]);
    match dice.chance(pointwise) {
        true => edge.pattern = Pattern::Pointwise,
        false => {
            edge.partitioner = dice.maybe(0.15, |dice| dice.one_of(&[Partitioner::RoundRobin, Partitioner::Broadcast]))
        }
    }
    edge
}

fn draw_operators(inputs: usize, is_numeric: &mut bool, dice: &mut Stream) -> Vec<Part> {
    match dice.below(12) {
        0..=7 if inputs == 0 => vec![Part::keyed("modulo", dice.between(3, 7))],
        0..=3 if inputs > 1 && std::mem::take(is_numeric) => vec!["join".into()],
        0..=3 => vec!["running-count".into()],
        4 | 5 if *is_numeric => vec![dice.one_of(&["running-sum".into(), Part::keyed("window", 2), "sum".into()])],
        6 => {
            let operator: Part =
                dice.one_of(&["distinct".into(), "group".into(), "sort".into(), Part::keyed("sample", 0.7)]);
            *is_numeric &= !operator.is("group");
            vec![operator]
        }
        _ => Vec::new(),
    }
}

/// The same job under another name, often at another parallelism and with a vertex renamed.
fn resumption(stopped: &JobSpec, dice: &mut Stream) -> JobSpec {
    let mut job = JobSpec { name: "j1".into(), resume: Some(stopped.name.clone()), ..stopped.clone() };
    let (rescales, is_matched) = (dice.chance(0.7), dice.chance(0.85));
    for vertex in job.vertices.iter_mut().filter(|_| rescales) {
        vertex.parallelism = dice.between(1, 4);
    }
    if dice.chance(0.5) {
        let renamed = dice.below(job.vertices.len() as u64) as usize;
        let vertex = &mut job.vertices[renamed];
        vertex.id = Some("renamed".into());
        vertex.alternative_ids.extend(is_matched.then(|| vertex.name.clone()));
        job.allow_unmatched_state = !is_matched && dice.chance(0.5);
    }
    job
}
