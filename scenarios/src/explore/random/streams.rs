//! Draws streaming jobs: sources at a rate, keyed state, checkpoints, and now and then a stop and a job that resumes.

use wavetank_engine::Part;
use wavetank_engine::graph::{Exchange, Partitioner, Pattern};
use wavetank_sim::{Distribution, Size, Stream, Time};

use crate::explore::choices::Draw;
use crate::spec::Scenario;
use crate::spec::format::{CheckpointSpec, DurationSpec, EdgeSpec, Fault, FaultKind, JobSpec, VertexSpec};

pub(super) fn draw(scenario: &mut Scenario, rng: &mut Stream) {
    let length = rng.millis(&[200, 500, 1500]);
    let job = draw_job(length, rng);
    let resumed = rng.maybe(0.25, |rng| resumption(&job, rng));
    if resumed.is_some() {
        let at = Time::from_millis(rng.below(length.as_millis_f64() as u64));
        scenario.faults.push(Fault { at: Some(at), job: Some(job.name.clone()), ..Fault::new(FaultKind::Stop) });
    }
    scenario.jobs = [job].into_iter().chain(resumed).collect();
}

fn draw_job(length: Time, rng: &mut Stream) -> JobSpec {
    let mut job = JobSpec::new("j0");
    job.checkpoint = rng.maybe(0.95, |rng| draw_checkpoints(length, rng));
    // Pointwise edges between equal vertices make several regions.
    let pointwise = rng.one_of(&[0.0, 0.0, 0.3, 1.0]);
    let width = rng.between(2, 3);
    let sharing = rng.chance(0.5);
    let mut is_numeric = true;
    for (index, name) in ["a", "b", "c", "d"].into_iter().take(rng.one_of(&[1, 2, 2, 2, 3, 3, 4])).enumerate() {
        let mut vertex = VertexSpec::new(name, if pointwise == 1.0 { width } else { rng.between(1, 3) });
        let longest = length.scale(rng.one_of(&[0.05, 0.3, 1.5]));
        vertex.duration = DurationSpec::Drawn(Distribution::uniform(Time::from_millis(5), longest));
        vertex.output_size = Size(rng.one_of(&[0, 0, 0, 20_000_000]));
        vertex.batches = rng.one_of(&[2, 4, 8]);
        vertex.slot_sharing_group = sharing.then(|| "g0".into());
        let inputs: &[usize] = match index {
            0 => &[],
            1 if rng.chance(0.15) => &[],
            2.. if rng.chance(0.4) => &[index - 2, index - 1],
            _ => &[index - 1],
        };
        if inputs.is_empty() {
            draw_source(&mut vertex, length, rng);
        }
        job.edges.extend(inputs.iter().map(|&input| draw_edge(&job.vertices[input].name, name, pointwise, rng)));
        vertex.operators = draw_operators(inputs.len(), &mut is_numeric, rng);
        job.vertices.push(vertex);
    }
    for vertex in job.vertices.iter_mut().filter(|vertex| job.edges.iter().all(|edge| edge.from != vertex.name)) {
        vertex.sink = Some(rng.one_of(&["transactional", "transactional", "transactional", "at-least-once"]).into());
    }
    job
}

fn draw_checkpoints(length: Time, rng: &mut Stream) -> CheckpointSpec {
    let interval = Time::from_millis(length.as_millis_f64() as u64 / rng.one_of(&[2, 4, 4, 10]));
    CheckpointSpec {
        interval: Some(interval),
        timeout: rng.maybe(0.3, |rng| interval * rng.between(1, 3)).unwrap_or(CheckpointSpec::default().timeout),
        min_pause: rng.millis(&[0, 0, 0, 50]),
        max_concurrent: rng.one_of(&[1, 1, 2, 3]),
        snapshot_time: rng.millis(&[0, 0, 0, 20]),
        restore_time: rng.millis(&[0, 0, 0, 50]),
    }
}

fn draw_source(vertex: &mut VertexSpec, length: Time, rng: &mut Stream) {
    let records = rng.between(8, 30);
    let rate = (f64::from(records) / length.as_secs_f64()).ceil() as u32;
    let source = Part::keyed("range", records);
    vertex.source = Some(if rng.chance(0.85) { source.with("rate", rate) } else { source });
    vertex.splits = rng.maybe(0.35, |rng| rng.between(2, 12));
    vertex.stoppable = rng.chance(0.95);
}

fn draw_edge(from: &str, to: &str, pointwise: f64, rng: &mut Stream) -> EdgeSpec {
    let mut edge = EdgeSpec::new(from, to);
    edge.exchange = rng.one_of(&[Exchange::Pipelined, Exchange::PipelinedBounded, Exchange::PipelinedBounded]);
    if rng.chance(pointwise) {
        edge.pattern = Pattern::Pointwise;
    } else {
        edge.partitioner = rng.maybe(0.15, |rng| rng.one_of(&[Partitioner::RoundRobin, Partitioner::Broadcast]));
    }
    edge
}

fn draw_operators(inputs: usize, is_numeric: &mut bool, rng: &mut Stream) -> Vec<Part> {
    match rng.below(12) {
        0..=7 if inputs == 0 => vec![Part::keyed("modulo", rng.between(3, 7))],
        0..=3 if inputs > 1 && *is_numeric => {
            *is_numeric = false;
            vec!["join".into()]
        }
        0..=3 => vec!["running-count".into()],
        4 | 5 if *is_numeric => vec![rng.one_of(&["running-sum".into(), Part::keyed("window", 2), "sum".into()])],
        6 => {
            let operator: Part =
                rng.one_of(&["distinct".into(), "group".into(), "sort".into(), Part::keyed("sample", 0.7)]);
            *is_numeric &= !operator.is("group");
            vec![operator]
        }
        _ => Vec::new(),
    }
}

/// Returns the same job under another name, often at another parallelism and with a vertex renamed.
fn resumption(stopped: &JobSpec, rng: &mut Stream) -> JobSpec {
    let mut job = JobSpec { name: "j1".into(), resume: Some(stopped.name.clone()), ..stopped.clone() };
    let rescales = rng.chance(0.7);
    let is_matched = rng.chance(0.85);
    if rescales {
        for vertex in &mut job.vertices {
            vertex.parallelism = rng.between(1, 4);
        }
    }
    if rng.chance(0.5) {
        let renamed = rng.below(job.vertices.len() as u64) as usize;
        let vertex = &mut job.vertices[renamed];
        vertex.id = Some("renamed".into());
        if is_matched {
            vertex.alternative_ids.push(vertex.name.clone());
        }
        job.allow_unmatched_state = !is_matched && rng.chance(0.5);
    }
    job
}
