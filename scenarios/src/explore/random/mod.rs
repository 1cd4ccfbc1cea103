//! The bundled scenario `random`: jobs, a cluster and settings from nothing but a seed.
//!
//! Scenarios are small and their timeouts short, so that one seed is cheap and many things happen at once. Each seed
//! first draws how likely each feature is, often not at all, so that features also meet in their pure forms.

mod jobs;
mod settings;
mod streams;

use wavetank_engine::Part;
use wavetank_sim::Stream;

use super::sample::Dice;
use crate::error::Error;
use crate::spec::format::{AutoscaleSpec, ClusterSpec, JobSpec, OneOrMany, WorkerGroup};
use crate::spec::scenario::Scenario;

/// Some things go wrong only when several choices agree, which independent draws would seldom make them do.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Anything,
    /// Long tasks in several waves behind short ones, on few workers: attempts outlive their sets and meet their twins.
    Zombies,
    /// Mostly pipelined edges in shared slots.
    Pipelines,
    Streams,
}

/// What `template` states is kept, and the rest is drawn.
pub(crate) fn draw(template: &Scenario, seed: u64) -> Result<Scenario, Error> {
    let dice = |purpose| Stream::new(seed, "random scenario", purpose);
    let mut scenario = Scenario {
        seed,
        max_events: template.max_events,
        faults: template.faults.clone(),
        registry: template.registry.clone(),
        origin: template.origin.clone(),
        ..Scenario::default()
    };
    let theme = dice("theme").one_of(&[
        Theme::Anything,
        Theme::Anything,
        Theme::Anything,
        Theme::Zombies,
        Theme::Zombies,
        Theme::Zombies,
        Theme::Pipelines,
        Theme::Streams,
        Theme::Streams,
    ]);
    settings::draw(&mut scenario, theme, &mut dice("settings"));
    match template.jobs.is_empty() {
        true if theme == Theme::Streams => streams::draw(&mut scenario, &mut dice("jobs")),
        true => jobs::draw(&mut scenario, theme, &mut dice("jobs")),
        false => (scenario.jobs, scenario.pools) = (template.jobs.clone(), template.pools.clone()),
    }
    scenario.arrivals = template.arrivals.clone();
    scenario.cluster = cluster(&scenario.jobs, theme, &mut dice("cluster"));
    if template.cluster.workers.is_some() {
        scenario.cluster.groups.clear();
    } else if let dice = &mut dice("elasticity")
        && dice.chance(0.1)
    {
        make_elastic(&mut scenario, template.jobs.is_empty(), dice);
    }
    let mut scenario = scenario.with_stated_keys(template, &["cluster", "network", "disk", "store", "engine"])?;
    scenario.engine.without = template.engine.without.clone();
    if template.jobs.is_empty() && theme != Theme::Streams {
        place_inputs(&mut scenario, &mut dice("locations"));
    }
    Ok(scenario)
}

fn cluster(jobs: &[JobSpec], theme: Theme, dice: &mut Stream) -> ClusterSpec {
    let (mut workers, mut slots) = match theme {
        Theme::Zombies => dice.one_of(&[(1, 2), (1, 3), (2, 2), (2, 2), (2, 3), (3, 1)]),
        _ => (dice.one_of(&[1, 2, 2, 3, 3, 4, 5]), dice.one_of(&[1, 2, 2, 3, 4])),
    };
    // Now and then a region is left too large for the cluster.
    let needed = jobs.iter().map(pipelined_tasks).max().filter(|_| dice.chance(0.97)).unwrap_or(0);
    while workers * slots < needed {
        *if dice.chance(0.5) { &mut workers } else { &mut slots } += 1;
    }
    let asks_for_cpu = jobs.iter().flat_map(|job| &job.vertices).any(|vertex| vertex.min_resources.cpu.is_some());
    let group = |dice: &mut Stream| WorkerGroup {
        speed: dice.one_of(&[0.1, 0.3, 1.0, 2.0]),
        join_at: dice.millis(&[0, 0, 50, 400]),
        ..WorkerGroup::default()
    };
    ClusterSpec {
        workers: Some(workers),
        slots,
        workers_per_host: dice.one_of(&[1, 1, 1, 2]),
        racks: dice.one_of(&[1, 1, 2]),
        cpu: asks_for_cpu.then(|| f64::from(slots) * dice.one_of(&[1.0, 1.5])),
        groups: dice.maybe(0.25, group).into_iter().collect(),
        ..ClusterSpec::default()
    }
}

/// Workers that warm up, come and go, vertices that lag, and a driver that watches their progress.
fn make_elastic(Scenario { cluster, jobs, engine, .. }: &mut Scenario, owns_jobs: bool, dice: &mut Stream) {
    cluster.warm_up = dice.millis(&[0, 30, 300]);
    engine.disconnect_delay = dice.millis(&[0, 0, 100]);
    engine.blame_host = dice.chance(0.5);
    if engine.speculation.is("spark") && dice.chance(0.5) {
        engine.speculation = Part::named("late").with("cap", 0.5).with("slow_task", 0.5);
    }
    for group in &mut cluster.groups {
        group.leave_at = dice.maybe(0.5, |dice| group.join_at + dice.millis(&[0, 200, 1000]));
    }
    for vertex in jobs.iter_mut().filter(|_| owns_jobs).flat_map(|job| &mut job.vertices) {
        (vertex.lag, vertex.warm_up) = (dice.millis(&[0, 0, 20, 500]), dice.millis(&[0, 0, 50]));
    }
    let stated = cluster.plain_workers() + cluster.groups.len() as u32;
    cluster.autoscale = dice.maybe(0.7, |dice| AutoscaleSpec {
        min: dice.between(0, 1),
        max: stated + dice.between(0, 3),
        backlog_timeout: dice.millis(&[20, 200]),
        startup: dice.millis(&[0, 100, 1000]),
        idle_timeout: dice.millis(&[20, 100, 500]),
        recorded_groups: None,
    });
}

fn pipelined_tasks(job: &JobSpec) -> u32 {
    let is_piped = |name: &String| {
        job.edges.iter().any(|edge| edge.exchange.is_pipelined() && [&edge.from, &edge.to].contains(&name))
    };
    job.vertices.iter().filter(|vertex| is_piped(&vertex.name)).map(|vertex| vertex.parallelism).sum()
}

fn place_inputs(scenario: &mut Scenario, dice: &mut Stream) {
    let workers = scenario.cluster.plain_workers();
    let hosts = workers.div_ceil(scenario.cluster.workers_per_host.max(1));
    let likelihood = if workers == 0 { 0.0 } else { dice.one_of(&[0.0, 0.0, 0.7]) };
    for vertex in scenario.jobs.iter_mut().flat_map(|job| &mut job.vertices).filter(|vertex| vertex.source.is_some()) {
        if dice.chance(likelihood) {
            let (list, choices) = if dice.chance(0.7) {
                (&mut vertex.preferred_hosts, hosts)
            } else {
                (&mut vertex.preferred_workers, workers)
            };
            *list = (0..dice.between(1, 3)).map(|_| OneOrMany::One(dice.between(0, choices - 1))).collect();
            vertex.input_size.0 = dice.one_of(&[0, 50_000_000]);
        }
    }
}
