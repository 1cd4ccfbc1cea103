//! Draws one fault: its kind, its trigger, its victim and its strength.

use std::collections::BTreeSet;

use wavetank_engine::Setup;
use wavetank_engine::history::ClaimKind;
use wavetank_sim::{Stream, Time, Traffic};

use super::dry_run::{Candidate, DryRun};
use crate::compile::Model;
use crate::explore::choices::Draw;
use crate::spec::format::{Direction, Fault, FaultKind, OldDriver, Peers, Scope};

/// How many events before or after the start of a recovery count as part of it.
const NEAR: usize = 16;

pub(super) struct FaultGenerator<'a> {
    pub rng: &'a mut Stream,
    pub model: &'a Model,
    /// Each kind of fault, repeated as often as its weight.
    pub kinds: &'a [FaultKind],
    pub dry_run: &'a DryRun,
}

/// The events that one draw concentrates on.
#[derive(Clone, Copy)]
enum Focus {
    ConcurrentAttempts,
    Recovery { position: usize },
    NewEvents,
    Everything,
}

impl Focus {
    fn includes(self, candidate: &Candidate) -> bool {
        match self {
            Focus::ConcurrentAttempts => candidate.has_concurrent_attempt,
            Focus::Recovery { position } => candidate.position.abs_diff(position) < NEAR,
            Focus::NewEvents => candidate.is_new,
            Focus::Everything => true,
        }
    }
}

impl FaultGenerator<'_> {
    /// Returns `None` if the dry run has no event for the kind of fault that was drawn.
    pub fn draw_fault(&mut self) -> Option<Fault> {
        let mut fault = Fault::new(self.rng.one_of(self.kinds));
        let window = self.draw_window(fault.kind);
        let event = self.draw_event(window)?;
        match window {
            Some(_) => self.aim_exactly(&mut fault, event),
            None => self.aim_loosely(&mut fault, event)?,
        }
        self.draw_strength(&mut fault);
        Some(fault)
    }

    /// Returns the kinds of event that the fault must fire on, or `None` if any will do.
    fn draw_window(&mut self, kind: FaultKind) -> Option<&'static [ClaimKind]> {
        use ClaimKind::*;
        Some(match kind {
            FaultKind::TaskError if self.dry_run.has(StateSaved) && self.rng.chance(0.4) => &[StateSaved],
            FaultKind::TaskError => &[
                TaskStarted,
                InputLocated,
                BlocksRead,
                PipeOpened,
                SplitAssigned,
                ShuffleWrite,
                CommitRequested,
                CommitGranted,
                StateRestored,
                RecordsRead,
                SnapshotTaken,
                StateSaved,
                NoticeReceived,
                TaskDrained,
            ],
            FaultKind::PartialWrite => &[ShuffleWrite],
            FaultKind::Crash if self.rng.chance(0.25) => &[ShuffleWrite, CommitStarted, StateSaved, NoticeReceived],
            FaultKind::Corrupt | FaultKind::LoseOutput if self.rng.chance(0.4) => &[OutputRegistered],
            _ => return None,
        })
    }

    /// Draws first a kind of event and then one event of that kind, so that rare events are hit as often as common
    /// ones.
    fn draw_event(&mut self, window: Option<&[ClaimKind]>) -> Option<Candidate> {
        let focus = self.draw_focus();
        let is_eligible = |candidate: &&Candidate| {
            window.is_none_or(|window| window.contains(&candidate.kind)) && focus.includes(candidate)
        };
        let eligible = self.dry_run.candidates.iter().filter(is_eligible);
        let kinds: BTreeSet<ClaimKind> = eligible.clone().map(|candidate| candidate.kind).collect();
        let kind = *self.rng.any_of(kinds.iter())?;
        self.rng.any_of(eligible.filter(|candidate| candidate.kind == kind)).copied()
    }

    fn draw_focus(&mut self) -> Focus {
        let candidates = &self.dry_run.candidates;
        let recovery =
            self.rng.any_of(candidates.iter().filter(|candidate| candidate.kind == ClaimKind::RecoveryScheduled));
        if candidates.iter().any(|candidate| candidate.has_concurrent_attempt) && self.rng.chance(0.6) {
            Focus::ConcurrentAttempts
        } else if let Some(recovery) = recovery
            && self.rng.chance(0.4)
        {
            Focus::Recovery { position: recovery.position }
        } else if candidates.iter().any(|candidate| candidate.is_new) && self.rng.chance(0.7) {
            Focus::NewEvents
        } else {
            Focus::Everything
        }
    }

    /// Makes the fault hit the event's own subject as the event happens, and now and then again on later matches.
    fn aim_exactly(&mut self, fault: &mut Fault, event: Candidate) {
        fault.on = Some(event.trigger(&self.model.setup.graph));
        fault.times = match event.kind {
            _ if fault.kind == FaultKind::Crash => None,
            // A checkpoint that one failure has spoilt shows only when the next failure restores it.
            ClaimKind::SnapshotTaken | ClaimKind::StateSaved => self.rng.maybe(0.6, |_| 2),
            _ => self.rng.maybe(0.15, |rng| rng.between(2, 5)),
        };
    }

    /// Makes the fault fire on the event, a while after it or at any time, and now and then on another worker.
    fn aim_loosely(&mut self, fault: &mut Fault, event: Candidate) -> Option<()> {
        let Setup { graph, cluster, .. } = &self.model.setup;
        let hits_output = matches!(fault.kind, FaultKind::Corrupt | FaultKind::LoseOutput);
        if hits_output {
            // Some consumers may have read an earlier output by then, while others have yet to.
            let earlier = self.dry_run.candidates[..event.position].iter();
            let output = self.rng.any_of(earlier.filter(|candidate| candidate.kind == ClaimKind::OutputRegistered))?;
            fault.task = output.subject.task.map(|task| graph.task_name(task));
        }
        if self.rng.chance(0.1) {
            fault.at = Some(Time::from_millis(self.rng.below(self.dry_run.length.as_millis_f64() as u64)));
        } else {
            fault.on = Some(event.trigger(graph));
            fault.after = self.rng.maybe(0.25, |rng| rng.span(self.dry_run.longest_task));
        }
        let has_no_victim = fault.at.is_some() || event.subject.worker.is_none();
        if fault.kind.keys().contains(&"worker") && !hits_output && (has_no_victim || self.rng.chance(0.25)) {
            fault.worker = Some(self.rng.below(cluster.ordinary_workers().count() as u64) as u32);
        }
        Some(())
    }

    /// Draws how long the fault lasts and how hard it hits. Its spans lie on both sides of the timeouts that matter.
    fn draw_strength(&mut self, fault: &mut Fault) {
        let Setup { settings, graph, .. } = &self.model.setup;
        let longest_task = self.dry_run.longest_task;
        let rng = &mut *self.rng;
        let expiry = settings.heartbeat_timeout + settings.heartbeat_interval;
        let span = |rng: &mut Stream| match rng.below(4) {
            0 => (expiry + rng.span(longest_task + settings.heartbeat_interval)).min(Time::LONGEST),
            1 => rng.span(self.model.config.network.timeout * 4),
            _ => rng.span(longest_task * 4),
        };
        let keys = fault.kind.keys();
        if fault.kind == FaultKind::DriverFailover {
            fault.old = rng.one_of(&[None, Some(OldDriver::Pause), Some(OldDriver::Partition)]);
            fault.restart_after = Some(span(rng));
            if fault.old.is_some() {
                fault.lasts = rng.maybe(0.93, |rng| (span(rng) + span(rng)).min(Time::LONGEST));
            }
        } else if keys.contains(&"restart_after") {
            fault.restart_after = rng.maybe(0.9, span);
            if self.model.setup.cluster.autoscale.is_some() && rng.chance(0.5) {
                fault.replace_after = fault.restart_after.take();
            }
        } else if keys.contains(&"for") && fault.kind != FaultKind::TaskError {
            fault.lasts = rng.maybe(0.93, span);
        }
        if keys.contains(&"scope") {
            fault.scope = rng.maybe(0.2, |_| Scope::Host);
        }
        if keys.contains(&"traffic") {
            let has_sink = graph.vertices.iter().any(|vertex| vertex.sink.is_some());
            fault.traffic = rng.maybe(if has_sink { 0.5 } else { 0.1 }, |_| Traffic::Store);
        }
        match fault.kind {
            FaultKind::Slow => fault.factor = Some(rng.one_of(&[3.0, 10.0, 30.0])),
            FaultKind::Decommission => fault.notice = Some(span(rng)),
            FaultKind::Partition => {
                fault.peers = rng.one_of(&[None, Some(Peers::Driver), Some(Peers::Workers)]);
                fault.direction = rng.one_of(&[None, Some(Direction::In), Some(Direction::Out)]);
            }
            FaultKind::Drop => fault.probability = rng.one_of(&[None, Some(0.2), Some(1.0)]),
            FaultKind::Delay => {
                fault.by = Some(span(rng));
                fault.probability = rng.one_of(&[None, Some(0.5)]);
            }
            _ => {}
        }
    }
}
