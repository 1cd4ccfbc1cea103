//! The steps of a sink that run on the driver: `commit_job` when all tasks have committed, or else `abort_job`.

use std::collections::BTreeMap;

use wavetank_sim::{Store, StoreError, Term};

use crate::environment::Environment;
use crate::graph::Workload;
use crate::history::{Abort, Claim, JobOutcome};
use crate::ids::{AttemptId, JobId, VertexId};
use crate::message::{Cx, Token};
use crate::operator::{Publication, SinkFactory, TaskError, Writer, is_published, output_folder};
use crate::sink_run::SinkRun;

pub struct JobCommitter<'a> {
    env: &'a Environment<'a>,
    term: Term,
    /// The sinks that have store operations under way.
    busy: BTreeMap<VertexId, SinkRun>,
    /// The jobs that are being committed, and how each will end if its sinks succeed.
    committing: BTreeMap<JobId, JobOutcome>,
}

impl<'a> JobCommitter<'a> {
    pub fn new(env: &'a Environment<'a>, term: Term) -> JobCommitter<'a> {
        JobCommitter { env, term, busy: BTreeMap::new(), committing: BTreeMap::new() }
    }

    /// Has each sink commit the job. Returns the job's outcome, if that is known at once.
    pub fn commit(
        &mut self,
        job: JobId,
        generations: &BTreeMap<VertexId, Vec<u32>>,
        outcome: JobOutcome,
        cx: &mut Cx,
    ) -> Option<JobOutcome> {
        cx.record(Claim::JobCommitting { job });
        self.committing.insert(job, outcome);
        for (vertex, mut run) in self.open_sinks(job) {
            let result = run.step(cx, |sink, store| sink.commit_job(&generations[&vertex], store));
            self.keep_if_busy(vertex, run);
            if result.is_err() {
                return self.conclude(job, result);
            }
        }
        self.conclude(job, Ok(()))
    }

    /// Has each sink delete what the job has staged.
    pub fn abort(&mut self, job: JobId, cx: &mut Cx) {
        for (vertex, mut run) in self.open_sinks(job) {
            run.clean_up(cx, |sink, store| sink.abort_job(store));
            self.keep_if_busy(vertex, run);
        }
    }

    /// Returns the outcome of the vertex's job, if this reply decides it.
    pub fn handle_reply(&mut self, vertex: VertexId, reply: Result<(), StoreError>, cx: &mut Cx) -> Option<JobOutcome> {
        let mut run = self.busy.remove(&vertex).expect("it sent the operation");
        let result = run.handle_reply(reply, cx);
        self.keep_if_busy(vertex, run);
        self.conclude(self.env.graph.vertices[vertex].job, result)
    }

    fn conclude(&mut self, job: JobId, result: Result<(), TaskError>) -> Option<JobOutcome> {
        let is_busy = self.busy.keys().any(|&vertex| self.env.graph.vertices[vertex].job == job);
        if result.is_ok() && is_busy {
            return None;
        }
        let outcome = self.committing.remove(&job)?;
        match result {
            Ok(()) => Some(outcome),
            Err(message) => Some(JobOutcome::Failed(Abort::JobCommit { message })),
        }
    }

    fn keep_if_busy(&mut self, vertex: VertexId, run: SinkRun) {
        if run.is_busy() {
            self.busy.insert(vertex, run);
        }
    }

    fn open_sinks(&self, job: JobId) -> Vec<(VertexId, SinkRun)> {
        let mut runs = Vec::new();
        for &vertex in &self.env.graph.jobs[job].vertices {
            if let Some(factory) = &self.env.graph.vertices[vertex].sink {
                let writer = Writer {
                    job,
                    vertex,
                    attempt: AttemptId(u32::MAX),
                    term: self.term,
                    safeguards: self.env.safeguards,
                    ..Writer::default()
                };
                runs.push((vertex, SinkRun::new(factory, writer, Token::JobStored(vertex))));
            }
        }
        runs
    }
}

/// A new driver runs an unfinished batch job again from its start. That is not safe if a task under the old driver has
/// published records that the new run might not reproduce, so the job then fails.
pub fn check_safe_to_rerun(graph: &Workload, job: JobId, store: &Store) -> Result<(), Abort> {
    for &vertex in &graph.jobs[job].vertices {
        let is_final = match graph.vertices[vertex].sink.as_ref().map(SinkFactory::publication) {
            Some(Publication::Direct) => true,
            Some(Publication::Idempotent) => {
                graph.jobs[job].needs.iter().any(|&id| graph.vertices[id].is_indeterminate)
            }
            _ => false,
        };
        if is_final && store.list(&output_folder(vertex)).any(|(key, _)| is_published(key)) {
            return Err(Abort::DriverLost { vertex });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::testing::*;
    use crate::graph::Exchange;
    use crate::operator::{Sink, SinkContext};
    use crate::record::Record;

    #[derive(Clone)]
    struct PublishesTwoObjects;

    impl Sink for PublishesTwoObjects {
        fn publication(&self) -> Publication {
            Publication::Direct
        }

        fn write(&mut self, _: &[Record], _: &mut SinkContext) -> Result<(), TaskError> {
            Ok(())
        }

        fn commit_job(&mut self, _: &[u32], store: &mut SinkContext) -> Result<(), TaskError> {
            store.put("one", &[]);
            store.put("two", &[]);
            Ok(())
        }
    }

    #[test]
    fn the_last_reply_decides_the_outcome() {
        let mut setup = map_reduce(Exchange::Blocking);
        setup.graph.vertices[REDUCE].sink = Some(SinkFactory::new(PublishesTwoObjects));
        let env = environment(&setup);
        let generations = BTreeMap::from([(REDUCE, vec![0, 0])]);
        for last_reply in [Ok(()), Err(StoreError::TimedOut)] {
            let mut sim = TestSimulation::new(&setup);
            let mut committer = JobCommitter::new(&env, Term::FIRST);
            assert_eq!(committer.commit(JOB, &generations, JobOutcome::Succeeded, &mut sim.cx()), None);
            assert_eq!(check_safe_to_rerun(&setup.graph, JOB, sim.sim.store()), Ok(()));

            sim.next_input();
            assert_eq!(committer.handle_reply(REDUCE, Ok(()), &mut sim.cx()), None);
            assert!(check_safe_to_rerun(&setup.graph, JOB, sim.sim.store()).is_err());
            let outcome = committer.handle_reply(REDUCE, last_reply, &mut sim.cx()).unwrap();
            assert_eq!(outcome == JobOutcome::Succeeded, last_reply.is_ok());
        }
    }
}
