//! The events of a dry run that faults can be aimed at.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::Setup;
use wavetank_engine::graph::Workload;
use wavetank_engine::history::{AttemptRef, Claim, ClaimKind};
use wavetank_engine::ids::{AttemptId, TaskId, VertexId, WorkerId};
use wavetank_sim::Time;

use crate::compile::Model;
use crate::error::Error;
use crate::history::{Event, EventKind, Subject};
use crate::run;
use crate::spec::Scenario;
use crate::spec::format::Trigger;

/// After these events there is mostly nothing left to hit.
const NOT_AIMED_AT: [ClaimKind; 4] =
    [ClaimKind::JobEnded, ClaimKind::OutputLost, ClaimKind::EpochRaised, ClaimKind::Probe];

/// An event that a fault can be aimed at: the `nth` of its kind about its subject.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Candidate {
    pub kind: ClaimKind,

    pub subject: Subject,
    nth: u32,
    /// Its position among the candidates of its dry run.
    pub position: usize,
    /// The previous dry run did not have it.
    pub is_new: bool,
    /// Its attempt has run beside another attempt of the same task, on the same worker.
    pub has_concurrent_attempt: bool,
}

/// What a trigger filters by: the task if there is one, or else the vertex, or else the worker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum About {
    Task(TaskId),
    Vertex(VertexId),
    Worker(WorkerId),
    Anything,
}

impl About {
    fn of(subject: Subject) -> About {
        match subject {
            Subject { task: Some(task), .. } => About::Task(task),
            Subject { vertex: Some(vertex), .. } => About::Vertex(vertex),
            Subject { worker: Some(worker), .. } => About::Worker(worker),
            _ => About::Anything,
        }
    }
}

impl Candidate {
    /// Returns the trigger that matches this event.
    pub fn trigger(&self, graph: &Workload) -> Trigger {
        let mut trigger = Trigger::new(EventKind::Claim(self.kind).name());
        match About::of(self.subject) {
            About::Task(task) => trigger.task = Some(graph.task_name(task)),
            About::Vertex(vertex) => trigger.vertex = Some(graph.vertex_name(vertex)),
            About::Worker(worker) => trigger.worker = Some(worker.0),
            About::Anything => {}
        }
        if self.nth > 1 {
            trigger.nth = Some(self.nth);
        }
        trigger
    }
}

#[derive(Default)]
pub(super) struct DryRun {
    pub candidates: Vec<Candidate>,
    pub length: Time,
    pub longest_task: Time,
    /// How many events there have been of each kind about each subject.
    counts: BTreeMap<(ClaimKind, About), u32>,
    running: BTreeMap<TaskId, AttemptRef>,
    concurrent: BTreeSet<AttemptId>,
}

impl DryRun {
    pub fn of(scenario: &Scenario, model: &Model, previous: &DryRun) -> Result<DryRun, Error> {
        let mut dry_run = DryRun::default();
        run::dry_run(model, scenario, &mut |event| dry_run.observe(event, &model.setup, previous))?;
        Ok(dry_run)
    }

    pub fn has(&self, kind: ClaimKind) -> bool {
        self.candidates.iter().any(|candidate| candidate.kind == kind)
    }

    fn observe(&mut self, event: &Event, setup: &Setup, previous: &DryRun) {
        let EventKind::Claim(kind) = event.kind() else { return };
        // Draws count and number the candidates, so a kind of event that a later release adds must leave no trace here.
        if event.is_annotation() {
            return;
        }
        self.length = event.at;
        match event.claim() {
            Some(&Claim::TaskStarted { who, work, .. }) => {
                self.longest_task = self.longest_task.max(work);
                if let Some(other) = self.running.insert(who.task, who)
                    && other.worker == who.worker
                {
                    self.concurrent.extend([other.attempt, who.attempt]);
                }
            }
            Some(Claim::TaskEnded { who, .. } | Claim::TaskFailed { who, .. }) => {
                self.running.remove(&who.task);
            }
            _ => {}
        }
        let subject = event.subject(setup);
        let key = (kind, About::of(subject));
        let nth = self.counts.entry(key).or_default();
        *nth += 1;
        if event.at > Time::ZERO && !NOT_AIMED_AT.contains(&kind) {
            self.candidates.push(Candidate {
                kind,
                subject,
                nth: *nth,
                position: self.candidates.len(),
                is_new: previous.counts.get(&key) < Some(nth),
                has_concurrent_attempt: subject.attempt.is_some_and(|attempt| self.concurrent.contains(&attempt)),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::compile;
    use crate::history::EventBody;
    use crate::open;

    #[test]
    fn events_of_a_later_release_change_nothing_that_faults_are_drawn_from() {
        let scenario = open::bundled("fetch-failure").unwrap();
        let model = compile(&scenario).unwrap();
        let previous = DryRun::default();
        let plain = DryRun::of(&scenario, &model, &previous).unwrap();

        let mut noisy = DryRun::default();
        let annotation = Claim::Probe { probe: wavetank_engine::Probe("a-new-probe".into()) };
        run::dry_run(&model, &scenario, &mut |event| {
            noisy.observe(event, &model.setup, &previous);
            let extra = Event {
                at: event.at + Time::from_millis(1),
                node: event.node,
                what: EventBody::Claim(annotation.clone()),
            };
            noisy.observe(&extra, &model.setup, &previous);
        })
        .unwrap();

        assert!(plain.candidates.len() > 20);
        assert_eq!((plain.candidates, plain.length), (noisy.candidates, noisy.length));
    }
}
