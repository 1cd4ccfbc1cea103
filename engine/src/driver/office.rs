//! A driver's term. It takes office by raising the term in the store, which from then on refuses the writes of earlier
//! drivers and of their sinks. Only then does it read the journal, so what it reads is final.

use wavetank_sim::{StoreError, StoreOp, Term, Time};

use super::books::{Entry, JobState, Journal, Standing};
use super::{Driver, probe};
use crate::history::{Abort, Claim};
use crate::ids::JobId;
use crate::message::{Cx, Message, Token};
use crate::operator::{Publication, is_published, output_folder};
use crate::probe::Probe;
use crate::safeguard::Safeguard;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Office {
    Sought,
    Held,
    Left,
}

impl Driver<'_> {
    pub(super) fn seek_office(&mut self, cx: &mut Cx) {
        if self.term == Term::FIRST {
            self.enrol_first_workers(cx);
            return self.take_office(cx);
        }
        let op = StoreOp::Put { key: "_term".into(), bytes: self.term.0.to_string().into(), origin: u32::MAX.into() };
        cx.store_op_in(Some(self.term), op, Token::TermStored);
    }

    pub(super) fn handle_term_stored(&mut self, cx: &mut Cx) {
        if cx.store().term() < self.term {
            return self.seek_office(cx);
        }
        cx.record(Claim::TermBegan { term: self.term });
        self.env.cluster.workers.ids().for_each(|worker| cx.send(worker.node(), Message::Lead));
        self.take_office(cx);
    }

    fn take_office(&mut self, cx: &mut Cx) {
        self.office = Office::Held;
        cx.set_timer(self.env.settings.heartbeat_interval, Token::Patrol);
        for (job, spec) in self.env.graph.jobs.entries() {
            match Journal::standing(cx.store(), job) {
                None if spec.after.is_empty() => self.schedule_job(job, cx),
                None => {}
                Some(standing) => {
                    if let Standing::Committing { .. } = standing {
                        probe(Probe::JOB_COMMIT_RESUMED, cx);
                    }
                    self.jobs[job].state = JobState::Committing;
                    self.detach(job, true, cx);
                    self.act_on(job, standing, cx);
                }
            }
        }
    }

    /// Ends this driver's life if the store shows a later term. Returns whether it did.
    pub(super) fn leave_if_deposed(&mut self, cx: &mut Cx) -> bool {
        if cx.store().term() > self.term {
            self.office = Office::Left;
            cx.exit(None);
        }
        self.office == Office::Left
    }

    /// A batch job runs again from its start, unless the old driver has let out records that would then be wrong.
    pub(super) fn check_inheritance(&self, job: JobId, cx: &Cx) -> Result<(), Abort> {
        let graph = self.env.graph;
        for &vertex in &graph.jobs[job].vertices {
            let is_final = match graph.vertices[vertex].sink.as_ref().map(|sink| sink.publication()) {
                Some(Publication::Direct) => true,
                Some(Publication::Idempotent) => {
                    graph.jobs[job].needs.iter().any(|&id| graph.vertices[id].is_indeterminate)
                }
                _ => false,
            };
            if is_final && cx.store().list(&output_folder(vertex)).any(|(key, _)| is_published(key)) {
                return Err(Abort::DriverLost { vertex });
            }
        }
        Ok(())
    }

    pub(super) fn send_to_store(&self, op: StoreOp, token: Token, cx: &mut Cx) {
        cx.store_op_in(self.env.on(Safeguard::FenceStore).then_some(self.term), op, token);
    }

    pub(super) fn write(&mut self, job: JobId, entry: Entry, cx: &mut Cx) {
        if self.journal.push(job, entry) {
            self.write_next(job, cx);
        }
    }

    fn write_next(&mut self, job: JobId, cx: &mut Cx) {
        if let Some(op) = self.journal.next_write(job) {
            self.send_to_store(op, Token::Journalled(job), cx);
        }
    }

    pub(super) fn handle_journalled(&mut self, job: JobId, reply: Result<(), StoreError>, cx: &mut Cx) {
        if reply.is_err() && !self.journal.next_write(job).is_some_and(|op| cx.store().shows(&op)) {
            return self.write_next(job, cx);
        }
        let entry = self.journal.confirm(job);
        self.write_next(job, cx);
        match entry {
            Entry::Standing(standing) => self.act_on(job, standing, cx),
            Entry::Checkpoint(checkpoint) => self.handle_checkpoint_stored(job, &checkpoint, cx),
        }
    }

    fn act_on(&mut self, job: JobId, standing: Standing, cx: &mut Cx) {
        match standing {
            Standing::Committing { generations, outcome } => self.commit_sinks(job, &generations, outcome, cx),
            Standing::Ended { outcome, at } => self.announce_end(job, outcome, Time::from_nanos(at), cx),
        }
    }
}
