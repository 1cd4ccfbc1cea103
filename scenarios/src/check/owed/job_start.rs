//! A job is submitted exactly when its time has come and the gap after the jobs before it is over.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::history::Claim;
use wavetank_engine::ids::JobId;
use wavetank_sim::Time;

use super::rule::{Judgement, Rule};
use crate::check::World;
use crate::describe;

#[derive(Default)]
pub(super) struct JobStart {
    /// For each job that has not ended, the jobs that wait for it. It is filled in at the first claim.
    successors: Option<BTreeMap<JobId, Vec<JobId>>>,
    /// For each waiting job, how many of the jobs before it have ended, and when the last did.
    ended_before: BTreeMap<JobId, (usize, Time)>,
    due: BTreeMap<JobId, Time>,
    by_time: BTreeSet<(Time, JobId)>,
    /// The jobs that this driver has submitted, or found done in the journal.
    taken_up: BTreeSet<JobId>,
}

impl Rule for JobStart {
    #[inline(always)]
    fn claim(&mut self, claim: &Claim, now: Time, world: &World) -> Judgement {
        if self.successors.is_none() {
            self.begin(now, world);
        }
        let jobs = &world.setup.graph.jobs;
        match *claim {
            Claim::JobSubmitted { job } => {
                self.taken_up.insert(job);
                if self.due.get(&job).is_none_or(|&due| now < due) {
                    return Err(format!("job {} is submitted before its time", jobs[job].name));
                }
            }
            Claim::JobClosed { job } => {
                self.taken_up.insert(job);
            }
            // A deposed driver may say so too, which tells the present one nothing.
            Claim::JobEnded { job, decided, .. } if self.taken_up.contains(&job) => {
                for next in self.successors.get_or_insert_default().remove(&job).unwrap_or_default() {
                    let (count, last) = self.ended_before.entry(next).or_default();
                    *count += 1;
                    *last = decided.max(*last);
                    if *count == jobs[next].after.len() {
                        let due = jobs[next].at.max(*last + jobs[next].gap);
                        self.expect(next, due.max(now));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn elapse(&mut self, until: Time, world: &World) -> Judgement {
        while let Some(&(due, job)) = self.by_time.first()
            && due < until
        {
            self.by_time.pop_first();
            if !self.taken_up.contains(&job) {
                return Err(format!(
                    "job {} is not submitted at {}",
                    world.setup.graph.jobs[job].name,
                    describe::time(due)
                ));
            }
        }
        Ok(())
    }

    fn has_judged(&self) -> bool {
        !self.taken_up.is_empty()
    }
}

impl JobStart {
    fn begin(&mut self, now: Time, world: &World) {
        let mut successors = BTreeMap::<JobId, Vec<JobId>>::new();
        for (id, job) in world.setup.graph.jobs.entries() {
            for &earlier in &job.after {
                successors.entry(earlier).or_default().push(id);
            }
            if job.after.is_empty() {
                self.expect(id, job.at.max(job.gap).max(now));
            }
        }
        self.successors = Some(successors);
    }

    fn expect(&mut self, job: JobId, due: Time) {
        self.due.insert(job, due);
        self.by_time.insert((due, job));
    }
}
