//! Makes the `[[job]]` entries: what each task costs, what the driver takes between stages, and what each job waits
//! for.

use std::collections::BTreeSet;

use wavetank_engine::graph::{CutShort, Partitioner};
use wavetank_sim::Time;

use super::application::{Application, Job, Vertex};
use super::costs::{Overheads, SHORTEST_TASK};
use super::executors::Executors;
use super::log::{Attempt, AttemptState};
use super::median::median;
use crate::describe::count;
use crate::spec::format::{DurationSpec, EdgeSpec, JobSpec, OneOrMany, Outcome, VertexSpec};

/// Of a wave of concurrent jobs, a later job waits for those that ended last.
const MOST_JOBS_AWAITED: usize = 32;
/// Input that is spread more widely is taken to be everywhere.
const MOST_PREFERRED_HOSTS: usize = 16;

pub(super) struct Translator<'a> {
    pub application: &'a Application,
    pub executors: &'a Executors,
    pub overheads: &'a Overheads,
}

impl Translator<'_> {
    pub fn jobs(&self, warnings: &mut Vec<String>) -> Vec<JobSpec> {
        let jobs = &self.application.jobs;
        let mut specs: Vec<JobSpec> = jobs.iter().map(|job| self.job(job)).collect();
        self.add_dependencies(&mut specs);
        // Spark serves jobs by id, and the engine in the order of submission.
        if !jobs.is_sorted_by_key(|job| job.id) {
            for (spec, job) in specs.iter_mut().zip(jobs) {
                spec.priority = job.id.try_into().unwrap_or(i32::MAX);
            }
        }
        let whole = self.application.vertices.iter().filter(|vertex| jobs[vertex.job].outcome == Outcome::Succeeded);
        let missing: usize =
            whole.map(|vertex| vertex.parallelism as usize - vertex.tasks().filter_map(first_success).count()).sum();
        if missing > 0 {
            warnings.push(format!(
                "The log lacks the end of {} in jobs that succeeded. Each takes the median time of its stage.",
                count(missing, "task")
            ));
        }
        specs
    }

    /// A job starts its recorded gap after the jobs that had ended by then. Those that others imply are not named.
    fn add_dependencies(&self, specs: &mut [JobSpec]) {
        let jobs = &self.application.jobs;
        // A job without tasks is replayed in no time, so its duration goes into the gap after it.
        let end = |job: usize| if jobs[job].vertices.is_empty() { jobs[job].start } else { jobs[job].end };
        let mut running = BTreeSet::<(Time, usize)>::new();
        let mut last_to_end = Vec::<usize>::new();
        for (index, job) in jobs.iter().enumerate() {
            for (_, ended) in running.extract_if(..=(job.start, usize::MAX), |_| true) {
                last_to_end.retain(|&earlier| earlier > ended || end(earlier) > jobs[ended].start);
                last_to_end.push(ended);
                last_to_end.drain(..last_to_end.len().saturating_sub(MOST_JOBS_AWAITED));
            }
            specs[index].after = last_to_end.iter().map(|&earlier| jobs[earlier].name()).collect();
            match last_to_end.iter().map(|&earlier| end(earlier)).max() {
                Some(last_end) => specs[index].gap = job.start - last_end,
                None => specs[index].at = job.start - self.application.start,
            }
            running.insert((end(index), index));
        }
    }

    fn job(&self, job: &Job) -> JobSpec {
        let vertices = &self.application.vertices;
        let mut spec = JobSpec::new(job.name());
        spec.pool = job.pool.clone();
        spec.empty = job.vertices.is_empty();
        spec.cut_short = match job.outcome {
            Outcome::Succeeded => None,
            Outcome::Failed => Some(CutShort::Failed),
            _ => Some(CutShort::Cancelled),
        };
        spec.vertices = job.vertices.iter().map(|&vertex| self.vertex(vertex)).collect();
        // What the driver takes after the last task is charged before that task's stage.
        let last_ends =
            job.vertices.iter().map(|&vertex| vertices[vertex].successes().map(|attempt| attempt.ended).max());
        if let (Some((Some(last_end), last)), None) = (last_ends.zip(0..).max(), spec.cut_short) {
            spec.vertices[last].lag += job.end - last_end;
        }
        for to in job.vertices.iter().map(|&vertex| &vertices[vertex]) {
            spec.edges.extend(to.parents.iter().map(|&from| self.edge(&vertices[from], to)));
        }
        spec
    }

    fn edge(&self, from: &Vertex, to: &Vertex) -> EdgeSpec {
        let owner = self.application.jobs[from.job].name();
        let mut edge =
            EdgeSpec::new(if from.job == to.job { from.name() } else { format!("{owner}.{}", from.name()) }, to.name());
        // Spark marks all that follows an indeterminate stage too, and the engine works that out by itself.
        let inherits = from.parents.iter().any(|&parent| self.application.vertices[parent].is_indeterminate);
        edge.partitioner = (from.is_indeterminate && !inherits).then_some(Partitioner::RoundRobin);
        edge
    }

    fn vertex(&self, index: usize) -> VertexSpec {
        let (vertices, vertex) = (&self.application.vertices, &self.application.vertices[index]);
        let mut spec = VertexSpec::new(vertex.name(), vertex.parallelism);
        spec.description = Some(vertex.description.clone()).filter(|text| !text.is_empty());
        if let Some(&submitted) = vertex.submissions.first() {
            let inputs = vertex.parents.iter().filter(|&&parent| vertices[parent].job == vertex.job);
            let input_ends = inputs.flat_map(|&parent| vertices[parent].successes()).map(|attempt| attempt.ended);
            let ready =
                input_ends.filter(|&end| end <= submitted).fold(self.application.jobs[vertex.job].start, Time::max);
            // Whatever kept a stage from ever launching is taken to last as long again.
            let until = if vertex.attempts.is_empty() { self.application.jobs[vertex.job].end } else { submitted };
            spec.lag = until - ready + self.overheads.launch_lags[index];
        }
        spec.warm_up = self.overheads.warm_ups[index];
        spec.duration = match &self.durations(vertex)[..] {
            all @ [first, ..] if all.iter().all(|other| other == first) => (*first).into(),
            all => DurationSpec::Listed(all.to_vec()),
        };
        spec.preferred_hosts.extend(self.input_hosts(vertex).map(OneOrMany::Many));
        spec
    }

    /// In a job that was cut short, a task costs what it had taken by then.
    fn durations(&self, vertex: &Vertex) -> Vec<Time> {
        let job = &self.application.jobs[vertex.job];
        let cost = |attempt: &Attempt| attempt.cost.max(SHORTEST_TASK);
        let is_whole = job.outcome == Outcome::Succeeded;
        let unknown = if is_whole { median(vertex.successes().map(cost)).unwrap_or_default() } else { Time::ZERO };
        let mut durations = vec![unknown; vertex.parallelism as usize];
        for attempts in vertex.tasks() {
            let last = attempts[attempts.len() - 1];
            durations[last.index as usize] = match first_success(attempts) {
                Some(success) => cost(success),
                None if is_whole || last.state == AttemptState::Failed => unknown.max(SHORTEST_TASK),
                None => (last.cost - (last.ended - job.end)).max(SHORTEST_TASK),
            };
        }
        durations
    }

    /// The log has no preferences. But if some of a source's tasks ran away from their input, the others show where it
    /// is.
    fn input_hosts(&self, vertex: &Vertex) -> Option<Vec<u32>> {
        let local = vertex.attempts.iter().filter(|attempt| !attempt.is_remote);
        let hosts: BTreeSet<u32> = local.map(|attempt| self.executors.all[attempt.executor].host).collect();
        let is_narrow = (1..=MOST_PREFERRED_HOSTS.min(self.executors.hosts as usize / 2)).contains(&hosts.len());
        let has_remote_task = vertex.attempts.iter().any(|attempt| attempt.is_remote && !attempt.is_speculative);
        (vertex.parents.is_empty() && has_remote_task && is_narrow).then(|| hosts.into_iter().collect())
    }
}

pub(super) fn first_success(attempts: &[Attempt]) -> Option<&Attempt> {
    attempts.iter().find(|attempt| attempt.state == AttemptState::Succeeded)
}
