//! What a scenario leaves to its seed before a run can start: when jobs arrive, and where their input lies.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::cluster::Cluster;
use wavetank_engine::graph::MAX_TASKS;
use wavetank_sim::{Stream, Time};

use crate::error::{Error, Problem, unknown, within};
use crate::spec::format::{Arrival, JobSpec, OneOrMany, WarmUp};
use crate::spec::scenario::Scenario;

const MOST_ARRIVING_VERTICES: u64 = 2_000_000;

impl Scenario {
    /// Whether each seed needs a model of its own.
    pub(crate) fn varies_with_seed(&self) -> bool {
        self.explore.random_jobs || self.has_loose_workload()
    }

    pub(crate) fn has_loose_workload(&self) -> bool {
        !self.arrivals.is_empty()
            || self.jobs.iter().flat_map(|job| &job.vertices).any(|vertex| vertex.replicas.is_some())
    }

    /// With each arrival as a job of its own, and each replica on its host.
    pub(crate) fn laid_out(&self) -> Result<Cow<'_, Scenario>, Error> {
        if !self.has_loose_workload() {
            return Ok(Cow::Borrowed(self));
        }
        // The jobs are checked as they are written, so that an error can point at their lines.
        let cluster = self.model_as_written()?.setup.cluster;
        self.check_workload(&cluster).map_err(|problem| self.origin.locate(problem))?;
        let mut scenario = Scenario { arrivals: Vec::new(), ..self.clone() };
        scenario.jobs.retain(|job| self.arrivals.iter().all(|arrival| arrival.job != job.name));
        for arrival in &self.arrivals {
            let template = self.jobs.iter().find(|job| job.name == arrival.job).expect("it has been checked");
            scenario.jobs.extend(copies(arrival, template, self.seed));
        }
        let racks = Racks::new(&cluster);
        for job in &mut scenario.jobs {
            for vertex in &mut job.vertices {
                let Some(replicas) = vertex.replicas.take() else { continue };
                let dice = &mut Stream::new(self.seed, "replicas", (&job.name, &vertex.name));
                let blocks = 0..vertex.splits.unwrap_or(vertex.parallelism);
                vertex.preferred_hosts = blocks.map(|_| OneOrMany::Many(racks.place(replicas, dice))).collect();
            }
        }
        Ok(Cow::Owned(scenario))
    }

    fn check_workload(&self, cluster: &Cluster) -> Result<(), Problem> {
        let (mut templates, mut vertices, mut tasks) = (BTreeSet::new(), 0, 0);
        for (index, arrival) in self.arrivals.iter().enumerate() {
            let refuse = |key: &str, message: String| Problem::new(format!("arrival.{index}.{key}"), message);
            let template = self.jobs.iter().find(|job| job.name == arrival.job);
            let template = template
                .ok_or_else(|| refuse("job", unknown("job", &arrival.job, self.jobs.iter().map(|job| &*job.name))))?;
            let is_needed = |job: &JobSpec| {
                let reads_it = job.name != template.name
                    && job.edges.iter().any(|edge| edge.from.starts_with(&format!("{}.", template.name)));
                reads_it || job.after.iter().chain(&job.resume).any(|earlier| *earlier == template.name)
            };
            if !templates.insert(&arrival.job) || self.jobs.iter().any(is_needed) {
                return Err(refuse(
                    "job",
                    format!("`{}` is a template here, so no other arrival or job may name it", arrival.job),
                ));
            }
            arrival.rate.gaps().ok_or_else(|| refuse("rate", "jobs that arrive need a `rate` above 0".into()))?;
            let count = u64::from(within(format_args!("arrival.{index}.count"), arrival.count, 1, 1_000_000)?);
            if let Some(WarmUp::Jobs(jobs)) = arrival.warm_up {
                within(format_args!("arrival.{index}.warm_up"), jobs, 0, arrival.count - 1)?;
            }
            vertices += count * template.vertices.len() as u64;
            tasks += count
                * template.vertices.iter().map(|it| u64::from(it.splits.unwrap_or(0).max(it.parallelism))).sum::<u64>();
            if vertices > MOST_ARRIVING_VERTICES || tasks > MAX_TASKS {
                return Err(refuse(
                    "count",
                    format!("arrivals may bring at most {MOST_ARRIVING_VERTICES} vertices and {MAX_TASKS} tasks"),
                ));
            }
        }
        for (job, spec) in self.jobs.iter().enumerate() {
            for (index, vertex) in spec.vertices.iter().enumerate() {
                let (Some(replicas), path) = (vertex.replicas, format!("job.{job}.vertex.{index}.replicas")) else {
                    continue;
                };
                within(&path, replicas, 1, 10.min(cluster.hosts.len() as u32))?;
                if !(vertex.preferred_hosts.is_empty() && vertex.preferred_workers.is_empty()) {
                    return Err(Problem::new(
                        path,
                        "`replicas` draws where the input lies, so it cannot go with preferences",
                    ));
                }
            }
        }
        Ok(())
    }
}

/// The stream begins at the template's own `at`.
fn copies(arrival: &Arrival, template: &JobSpec, seed: u64) -> impl Iterator<Item = JobSpec> {
    let (gaps, mut dice) =
        (arrival.rate.gaps().expect("it has been checked"), Stream::new(seed, "arrivals", &arrival.job));
    let mut since_start = Time::ZERO;
    (0..arrival.count).map(move |number| {
        since_start += gaps.sample(&mut dice);
        let is_warming_up = match arrival.warm_up {
            Some(WarmUp::Jobs(jobs)) => number < jobs,
            Some(WarmUp::Lasts(span)) => since_start < span,
            None => false,
        };
        let (name, at) = (format!("{}-{number}", template.name), Time::LONGEST.min(template.at + since_start));
        JobSpec { name, at, measured: template.measured && !is_warming_up, ..template.clone() }
    })
}

struct Racks<'a> {
    cluster: &'a Cluster,
    hosts: BTreeMap<u32, Vec<u32>>,
}

impl<'a> Racks<'a> {
    fn new(cluster: &'a Cluster) -> Racks<'a> {
        let mut hosts = BTreeMap::<u32, Vec<u32>>::new();
        cluster.hosts.iter().zip(0..).for_each(|(host, number)| hosts.entry(host.rack).or_default().push(number));
        Racks { cluster, hosts }
    }

    /// As HDFS does: one replica anywhere, the second in another rack, the third beside the second, the rest anywhere.
    fn place(&self, replicas: u32, dice: &mut Stream) -> Vec<u32> {
        let (rack_of, mut chosen) = (|host: u32| self.cluster.hosts[host as usize].rack, Vec::new());
        while chosen.len() < replicas as usize {
            let host = match chosen[..] {
                [first, second] if rack_of(first) != rack_of(second) && self.hosts[&rack_of(second)].len() > 1 => {
                    *dice.pick(&self.hosts[&rack_of(second)])
                }
                _ => dice.below(self.cluster.hosts.len() as u64) as u32,
            };
            let is_too_near = self.cluster.has_racks && chosen.len() == 1 && rack_of(chosen[0]) == rack_of(host);
            chosen.extend((!is_too_near && !chosen.contains(&host)).then_some(host));
        }
        chosen
    }
}
