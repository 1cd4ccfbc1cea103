//! Turns a log's jobs into a graph. Each stage that ran becomes a vertex, and a stage that stands for a reused shuffle
//! is tied to the one that wrote it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use wavetank_engine::graph::MAX_TASKS;
use wavetank_sim::Time;

use super::log::{Attempt, AttemptState, Log, Stage};
use crate::describe::count;
use crate::spec::format::Outcome;

pub(super) struct Application {
    /// The jobs, in the order in which they started.
    pub jobs: Vec<Job>,
    /// The vertices, with producers before their consumers.
    pub vertices: Vec<Vertex>,
    pub start: Time,
    pub end: Time,
}

pub(super) struct Job {
    pub id: u32,
    pub start: Time,
    pub end: Time,
    pub outcome: Outcome,
    pub pool: Option<String>,
    pub vertices: Vec<usize>,
}

pub(super) struct Vertex {
    pub stage: u32,
    pub job: usize,
    pub description: String,
    pub parallelism: u32,
    pub parents: BTreeSet<usize>,
    pub is_indeterminate: bool,
    /// When each of its sets was submitted, in order.
    pub submissions: Vec<Time>,
    /// The attempts, sorted by task and then by the time of their launch.
    pub attempts: Vec<Attempt>,
}

impl Job {
    pub fn name(&self) -> String {
        format!("job-{}", self.id)
    }
}

impl Vertex {
    pub fn name(&self) -> String {
        format!("stage-{}", self.stage)
    }

    /// Returns the attempts of each task that had any.
    pub fn tasks(&self) -> impl Iterator<Item = &[Attempt]> {
        self.attempts.chunk_by(|one, other| one.index == other.index)
    }

    pub fn successes(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.state == AttemptState::Succeeded)
    }

    fn unfinished_tasks_first(&self) -> Vec<u32> {
        let done: BTreeSet<u32> = self.successes().map(|attempt| attempt.index).collect();
        (0..self.parallelism).filter(|task| !done.contains(task)).chain(done.iter().copied()).collect()
    }

    /// Takes over the stage's attempts. In a later set an attempt's index is not its partition, and before Spark 3.3
    /// the log does not give the partition. Such a set is taken to hold the tasks that have not succeeded, and then the
    /// first ones. Such a set is taken to hold the tasks that have not succeeded, and then the first ones.
    fn add_attempts(&mut self, stage: &mut Stage, job_end: Time) {
        // Old versions give the time only when the set completes.
        let first_launch =
            |number: u32| stage.attempts.iter().find(|attempt| attempt.set == number).map(|attempt| attempt.launched);
        self.submissions
            .extend(stage.sets.iter().filter_map(|(&number, set)| set.submitted.or_else(|| first_launch(number))));
        let mut attempts = mem::take(&mut stage.attempts);
        attempts.sort_by_key(|attempt| attempt.set);
        for set in attempts.chunk_by_mut(|one, other| one.set == other.set) {
            let is_whole = stage.sets.get(&set[0].set).is_none_or(|set| set.tasks == self.parallelism);
            let order = if is_whole { Vec::new() } else { self.unfinished_tasks_first() };
            for attempt in set.iter_mut() {
                if !is_whole {
                    let guess = order.get(attempt.index as usize).copied().unwrap_or(attempt.index);
                    attempt.index =
                        attempt.partition.filter(|&partition| partition < self.parallelism).unwrap_or(guess);
                }
                if attempt.state == AttemptState::Running {
                    attempt.ended = job_end.max(attempt.launched);
                }
            }
            self.attempts.extend(set.iter().filter(|attempt| attempt.index < self.parallelism));
        }
    }
}

impl Application {
    /// Takes the jobs and the stages out of the log. The error says why there is nothing to run.
    pub fn new(log: &mut Log, warnings: &mut Vec<String>) -> Result<Application, String> {
        let (jobs, listings) = take_jobs(log);
        let start = jobs.first().ok_or("the log holds no job, so there is nothing to replay")?.start;
        let end = jobs.iter().map(|job| job.end).fold(start, Time::max);
        let mut application = Application { jobs, vertices: Vec::new(), start, end };
        application.add_vertices(mem::take(&mut log.stages), &listings, warnings)?;
        Ok(application)
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.vertices.iter().flat_map(|vertex| &vertex.attempts)
    }

    /// `listings` holds the jobs that list each stage.
    fn add_vertices(
        &mut self,
        stages: BTreeMap<u32, Stage>,
        listings: &BTreeMap<u32, Vec<usize>>,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let (read, bypassed) = ancestry(&stages);
        let mut vertex_of = BTreeMap::<u32, usize>::new();
        // A shuffle is known by its RDD and its number of tasks.
        let mut writer_of = BTreeMap::<(u32, u32), usize>::new();
        let (mut tasks, mut unlisted, mut shared) = (0, 0, 0);
        for (id, mut stage) in stages {
            let submitted = stage.submitted();
            let Some(job) = listings.get(&id).map(|jobs| self.owner(jobs, submitted)) else {
                unlisted += usize::from(submitted.is_some());
                continue;
            };
            let may_write_shuffle = stage.writes_shuffle || read.contains(&id) || submitted.is_none();
            let shuffle = if may_write_shuffle { stage.rdd.map(|rdd| (rdd, stage.tasks)) } else { None };
            let runs_whole = stage.sets.values().next().is_some_and(|first| first.tasks >= stage.tasks);
            let is_unreached = self.jobs[job].outcome != Outcome::Succeeded && !bypassed.contains(&id);
            let vertex = match shuffle.and_then(|shuffle| writer_of.get(&shuffle)) {
                Some(&writer) if !runs_whole => writer,
                _ if stage.tasks == 0 || (submitted.is_none() && !is_unreached) => continue,
                _ => {
                    tasks += u64::from(stage.tasks);
                    if tasks > MAX_TASKS {
                        return Err(format!("stage {id} takes the log past the limit of {MAX_TASKS} tasks"));
                    }
                    let mut parents: BTreeSet<usize> = match &stage.parents {
                        Some(parents) => parents.iter().filter_map(|parent| vertex_of.get(parent).copied()).collect(),
                        None => self.ended_before(job, submitted),
                    };
                    // An edge would hold this job back until the other has ended.
                    let overlaps = |&parent: &usize| {
                        let theirs = self.vertices[parent].job;
                        theirs > job || (theirs < job && self.jobs[theirs].end > self.jobs[job].start)
                    };
                    shared += parents.extract_if(.., overlaps).count();
                    // Spark starts no stage before its parents are done, but a log that a run has written may show one.
                    parents.retain(|&parent| self.vertices[parent].job < job || self.was_done(parent, submitted));
                    if submitted.is_some()
                        && let Some(shuffle) = shuffle
                    {
                        writer_of.insert(shuffle, self.vertices.len());
                    }
                    self.push(id, &mut stage, job, parents)
                }
            };
            vertex_of.insert(id, vertex);
            self.vertices[vertex].add_attempts(&mut stage, self.jobs[job].end);
        }
        for vertex in &mut self.vertices {
            vertex.attempts.sort_by_key(|attempt| (attempt.index, attempt.launched));
        }
        if unlisted > 0 {
            warnings.push(format!("No job in the log lists {}; left out.", count(unlisted, "stage")));
        }
        if shared > 0 {
            warnings.push(format!(
                "{} between jobs that overlap are replayed as waits, so a loss there recomputes nothing.",
                count(shared, "shuffle read")
            ));
        }
        Ok(())
    }

    fn push(&mut self, id: u32, stage: &mut Stage, job: usize, parents: BTreeSet<usize>) -> usize {
        self.jobs[job].vertices.push(self.vertices.len());
        self.vertices.push(Vertex {
            stage: id,
            job,
            description: mem::take(&mut stage.name),
            parallelism: stage.tasks,
            parents,
            is_indeterminate: stage.is_indeterminate,
            submissions: Vec::new(),
            attempts: Vec::new(),
        });
        self.vertices.len() - 1
    }

    /// Returns the first of these jobs that was running when the stage was submitted.
    fn owner(&self, jobs: &[usize], submitted: Option<Time>) -> usize {
        jobs.iter().copied().find(|&job| Some(self.jobs[job].end) >= submitted).unwrap_or(jobs[0])
    }

    /// Returns the job's vertices that were done by then. They stand for a stage's parents in a log that names none.
    fn ended_before(&self, job: usize, time: Option<Time>) -> BTreeSet<usize> {
        self.jobs[job].vertices.iter().copied().filter(|&vertex| self.was_done(vertex, time)).collect()
    }

    /// Returns whether each task of the vertex that ever succeeded had done so by then.
    fn was_done(&self, vertex: usize, time: Option<Time>) -> bool {
        let (early, late): (Vec<&Attempt>, Vec<_>) =
            self.vertices[vertex].successes().partition(|attempt| time.is_none_or(|time| attempt.ended <= time));
        let early: BTreeSet<u32> = early.into_iter().map(|attempt| attempt.index).collect();
        late.into_iter().all(|attempt| early.contains(&attempt.index))
    }
}

/// Takes the jobs out of the log, and also returns the jobs that list each stage. Before Spark 1.3 a job has no times
/// of its own.
fn take_jobs(log: &mut Log) -> (Vec<Job>, BTreeMap<u32, Vec<usize>>) {
    let mut jobs = Vec::new();
    let mut last_start = None;
    for (id, job) in mem::take(&mut log.jobs) {
        let submissions = || job.stages.iter().filter_map(|stage| log.stages.get(stage)?.submitted());
        let first_stage = || submissions().filter(|&time| Some(time) >= last_start).min();
        let start = job.start.or_else(first_stage).or(last_start).or(job.end).unwrap_or(log.latest);
        last_start = Some(start);
        let end = job.end.unwrap_or(log.latest).max(start);
        jobs.push((Job { id, start, end, outcome: job.outcome, pool: job.pool, vertices: Vec::new() }, job.stages));
    }
    jobs.sort_by_key(|(job, _)| job.start);
    let mut listings = BTreeMap::<u32, Vec<usize>>::new();
    for (index, (_, stages)) in jobs.iter().enumerate() {
        for &stage in stages {
            listings.entry(stage).or_default().push(index);
        }
    }
    (jobs.into_iter().map(|(job, _)| job).collect(), listings)
}

/// Returns the stages that some stage reads, and those that lie behind a stage that ran. A parent's id is below its
/// child's.
fn ancestry(stages: &BTreeMap<u32, Stage>) -> (BTreeSet<u32>, BTreeSet<u32>) {
    let (mut read, mut bypassed) = (BTreeSet::new(), BTreeSet::new());
    for (id, stage) in stages.iter().rev() {
        read.extend(stage.parents.iter().flatten());
        if stage.submitted().is_some() || bypassed.contains(id) {
            bypassed.extend(stage.parents.iter().flatten());
        }
    }
    (read, bypassed)
}
