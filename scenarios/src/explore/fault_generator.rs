//! Draws faults, and aims them at the events of a pilot run so that they land inside the narrow windows.
//!
//! Each further round aims at a pilot that has the faults so far, and favours events that only recovery produces.
//! Pilots run with every safeguard on, so the faults cannot depend on which one is off.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;
use wavetank_engine::Setup;
use wavetank_engine::history::{Claim, ClaimKind};
use wavetank_sim::{Stream, Time, Traffic};

use super::sample::Dice;
use crate::compile::Model;
use crate::error::Error;
use crate::history::event::{Event, EventKind, Subject};
use crate::spec::format::{Direction, ExploreLimits, Fault, FaultKind, OldDriver, Peers, Scope, Trigger};
use crate::spec::scenario::Scenario;

/// How many events before or after the start of a recovery count as part of it.
const NEAR: usize = 16;

/// An event that a fault can be aimed at: the `nth` of its kind about its subject.
#[derive(Clone, Copy)]
struct Mark {
    kind: ClaimKind,
    subject: Subject,
    nth: u32,
    /// Among the marks of its pilot.
    position: usize,
    /// No earlier pilot had it.
    is_new: bool,
    /// Its attempt has met another of the same task on the same worker.
    is_twin: bool,
}

/// What a trigger filters by: the task if there is one, or else the vertex, or else the worker.
type Key = (ClaimKind, [Option<u32>; 3]);

fn key(kind: ClaimKind, Subject { task, vertex, worker, .. }: Subject) -> Key {
    let vertex = vertex.filter(|_| task.is_none());
    (
        kind,
        [
            task.map(|task| task.0),
            vertex.map(|vertex| vertex.0),
            worker.filter(|_| task.is_none() && vertex.is_none()).map(|worker| worker.0),
        ],
    )
}

struct Pilot {
    marks: Vec<Mark>,
    counts: BTreeMap<Key, u32>,
    length: Time,
    longest_task: Time,
}

impl Pilot {
    fn has(&self, kind: ClaimKind) -> bool {
        self.marks.iter().any(|mark| mark.kind == kind)
    }
}

struct Archer<'a> {
    dice: Stream,
    model: &'a Model,
    /// Each kind as often as its weight.
    quiver: Vec<FaultKind>,
}

pub(super) fn add_faults(scenario: &mut Scenario, limits: &ExploreLimits, model: &Model) -> Result<(), Error> {
    let mut dice = Stream::new(scenario.seed, "faults", ());
    let has_stream = model.setup.graph.jobs.iter().any(|job| job.stream.is_some());
    let quiver = draw_mix(limits, has_stream, &mut dice);
    let mut left = if quiver.is_empty() || dice.chance(0.04) { 0 } else { limits.max_faults };
    let (rounds, mut archer) = (dice.one_of(&[1, 1, 2, 2, 2, 3]), Archer { dice, model, quiver });
    let mut earlier = BTreeMap::new();
    for _ in 0..rounds {
        if left == 0 {
            break;
        }
        let pilot = fly_pilot(scenario, model, &earlier)?;
        for _ in 0..archer.dice.between(1, limits.max_faults.div_ceil(3)).min(left) {
            scenario.faults.extend((0..4).find_map(|_| archer.shoot(&pilot)));
            left -= 1;
        }
        earlier = pilot.counts;
    }
    Ok(())
}

/// A few kinds with weights of their own. The rest are absent from this seed.
fn draw_mix(limits: &ExploreLimits, has_stream: bool, dice: &mut Stream) -> Vec<FaultKind> {
    let allowed = limits.kinds.as_deref().unwrap_or(FaultKind::VARIANTS);
    let likelihood = |kind| match kind {
        // A stream writes no files, and only a stream can stop.
        FaultKind::PartialWrite | FaultKind::DiskFull | FaultKind::Corrupt | FaultKind::LoseOutput if has_stream => {
            0.02
        }
        FaultKind::Stop => {
            if has_stream {
                0.1
            } else {
                0.01
            }
        }
        FaultKind::DriverFailover => {
            if has_stream {
                0.3
            } else {
                0.15
            }
        }
        FaultKind::Crash => 0.6,
        FaultKind::TaskError | FaultKind::LoseOutput => 0.4,
        FaultKind::Cancel | FaultKind::DiskFull => 0.08,
        _ => 0.25,
    };
    let mut quiver = Vec::new();
    for &kind in allowed {
        quiver.extend(std::iter::repeat_n(
            kind,
            dice.maybe(likelihood(kind), |dice| dice.between(1, 3) as usize).unwrap_or(0),
        ));
    }
    if quiver.is_empty() { allowed.to_vec() } else { quiver }
}

fn fly_pilot(scenario: &Scenario, model: &Model, earlier: &BTreeMap<Key, u32>) -> Result<Pilot, Error> {
    let mut pilot = Pilot { marks: Vec::new(), counts: BTreeMap::new(), length: Time::ZERO, longest_task: Time::ZERO };
    let (mut running, mut twins) = (BTreeMap::new(), BTreeSet::new());
    model.pilot(scenario, &mut |event: &Event| {
        let EventKind::Claim(kind) = event.kind() else { return };
        if event.is_annotation() {
            return;
        }
        match event.claim() {
            Some(Claim::TaskStarted { who, work, .. }) => {
                pilot.longest_task = pilot.longest_task.max(*work);
                let twin = running.insert(who.task, *who).filter(|other| other.worker == who.worker);
                twins.extend(twin.into_iter().flat_map(|other| [other.attempt, who.attempt]));
            }
            Some(Claim::TaskEnded { who, .. } | Claim::TaskFailed { who, .. }) => _ = running.remove(&who.task),
            _ => {}
        }
        let subject = event.subject(&model.setup);
        let nth = pilot.counts.entry(key(kind, subject)).or_default();
        *nth += 1;
        // After these there is mostly nothing left to strike.
        if ![ClaimKind::JobEnded, ClaimKind::OutputLost, ClaimKind::EpochRaised, ClaimKind::Probe].contains(&kind)
            && event.at > Time::ZERO
        {
            pilot.marks.push(Mark {
                kind,
                subject,
                nth: *nth,
                position: pilot.marks.len(),
                is_twin: subject.attempt.is_some_and(|attempt| twins.contains(&attempt)),
                is_new: earlier.get(&key(kind, subject)) < Some(nth),
            });
        }
        pilot.length = event.at;
    })?;
    Ok(pilot)
}

impl Archer<'_> {
    /// `None` if the pilot has no event for the kind of fault that was drawn.
    fn shoot(&mut self, pilot: &Pilot) -> Option<Fault> {
        use ClaimKind::*;
        let mut fault = Fault::new(self.dice.one_of(&self.quiver));
        let openings: &[ClaimKind] = match fault.kind {
            FaultKind::TaskError if pilot.has(StateSaved) && self.dice.chance(0.4) => &[StateSaved],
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
            FaultKind::Crash if self.dice.chance(0.25) => &[ShuffleWrite, CommitStarted, StateSaved, NoticeReceived],
            FaultKind::Corrupt | FaultKind::LoseOutput if self.dice.chance(0.4) => &[OutputRegistered],
            _ => &[],
        };
        let (mark, is_free) = (self.choose_mark(pilot, openings)?, openings.is_empty());
        let needs_files = matches!(fault.kind, FaultKind::Corrupt | FaultKind::LoseOutput);
        if needs_files && is_free {
            // An output that some have read by then, and others have yet to.
            let mut earlier = pilot.marks[..mark.position].iter().filter(|mark| mark.kind == OutputRegistered);
            let output = earlier.nth(self.dice.below(earlier.clone().count() as u64) as usize)?;
            fault.task = output.subject.task.map(|task| self.model.setup.graph.task_name(task));
        }
        match is_free && self.dice.chance(0.1) {
            true => fault.at = Some(Time::from_millis(self.dice.below(pilot.length.as_millis_f64() as u64))),
            false => fault.on = Some(trigger(mark, &self.model.setup)),
        }
        if fault.on.is_some() && is_free && self.dice.chance(0.25) {
            fault.after = Some(self.dice.span(pilot.longest_task));
        }
        if fault.kind.keys().contains(&"worker")
            && is_free
            && !needs_files
            && (fault.at.is_some() || mark.subject.worker.is_none() || self.dice.chance(0.25))
        {
            fault.worker = Some(self.dice.below(self.model.setup.cluster.ordinary_workers().count() as u64) as u32);
        }
        if !is_free && fault.kind != FaultKind::Crash {
            // A checkpoint that one failure has spoilt shows only when the next one restores it.
            let is_periodic = [SnapshotTaken, StateSaved].contains(&mark.kind);
            fault.times = match is_periodic {
                true => self.dice.maybe(0.6, |_| 2),
                false => self.dice.maybe(0.15, |dice| dice.between(2, 5)),
            };
        }
        self.shape(&mut fault, pilot);
        Some(fault)
    }

    /// First a kind of event and then one of that kind, so that rare events are hit as often as common ones.
    fn choose_mark(&mut self, pilot: &Pilot, openings: &[ClaimKind]) -> Option<Mark> {
        let mut recoveries = pilot.marks.iter().filter(|mark| mark.kind == ClaimKind::RecoveryScheduled);
        let recovery =
            recoveries.nth(self.dice.below(recoveries.clone().count() as u64) as usize).map(|mark| mark.position);
        let is_of_interest: &dyn Fn(&Mark) -> bool = match recovery {
            _ if pilot.marks.iter().any(|mark| mark.is_twin) && self.dice.chance(0.6) => &|mark| mark.is_twin,
            Some(start) if self.dice.chance(0.4) => &move |mark| mark.position.abs_diff(start) < NEAR,
            _ if pilot.marks.iter().any(|mark| mark.is_new) && self.dice.chance(0.7) => &|mark| mark.is_new,
            _ => &|_| true,
        };
        let marks = pilot
            .marks
            .iter()
            .filter(|mark| (openings.is_empty() || openings.contains(&mark.kind)) && is_of_interest(mark));
        let kinds: BTreeSet<ClaimKind> = marks.clone().map(|mark| mark.kind).collect();
        let kind = *kinds.iter().nth(self.dice.below(kinds.len() as u64) as usize)?;
        let mut of_kind = marks.filter(|mark| mark.kind == kind);
        of_kind.nth(self.dice.below(of_kind.clone().count() as u64) as usize).copied()
    }

    /// How long and how hard. Spans lie on both sides of the timeouts that matter.
    fn shape(&mut self, fault: &mut Fault, pilot: &Pilot) {
        let (dice, Setup { settings, graph, .. }) = (&mut self.dice, &self.model.setup);
        let expiry = settings.heartbeat_timeout + settings.heartbeat_interval;
        let span = |dice: &mut Stream| match dice.below(4) {
            0 => (expiry + dice.span(pilot.longest_task + settings.heartbeat_interval)).min(Time::LONGEST),
            1 => dice.span(self.model.config.network.timeout * 4),
            _ => dice.span(pilot.longest_task * 4),
        };
        let keys = fault.kind.keys();
        if fault.kind == FaultKind::DriverFailover {
            fault.old = dice.one_of(&[None, Some(OldDriver::Pause), Some(OldDriver::Partition)]);
            fault.restart_after = Some(span(dice));
            fault.lasts = fault.old.and_then(|_| dice.maybe(0.93, |dice| (span(dice) + span(dice)).min(Time::LONGEST)));
        } else if keys.contains(&"restart_after") {
            fault.restart_after = dice.maybe(0.9, span);
            if self.model.setup.cluster.autoscale.is_some() && dice.chance(0.5) {
                fault.replace_after = fault.restart_after.take();
            }
        } else if keys.contains(&"for") && fault.kind != FaultKind::TaskError {
            fault.lasts = dice.maybe(0.93, span);
        }
        if keys.contains(&"scope") {
            fault.scope = dice.maybe(0.2, |_| Scope::Host);
        }
        if keys.contains(&"traffic") {
            let has_sink = graph.vertices.iter().any(|vertex| vertex.sink.is_some());
            fault.traffic = dice.maybe(if has_sink { 0.5 } else { 0.1 }, |_| Traffic::Store);
        }
        match fault.kind {
            FaultKind::Slow => fault.factor = Some(dice.one_of(&[3.0, 10.0, 30.0])),
            FaultKind::Decommission => fault.notice = Some(span(dice)),
            FaultKind::Partition => {
                fault.peers = dice.one_of(&[None, Some(Peers::Driver), Some(Peers::Workers)]);
                fault.direction = dice.one_of(&[None, Some(Direction::In), Some(Direction::Out)]);
            }
            FaultKind::Drop => fault.probability = dice.one_of(&[None, Some(0.2), Some(1.0)]),
            FaultKind::Delay => (fault.by, fault.probability) = (Some(span(dice)), dice.one_of(&[None, Some(0.5)])),
            _ => {}
        }
    }
}

fn trigger(Mark { kind, subject, nth, .. }: Mark, setup: &Setup) -> Trigger {
    let (_, [_, vertex, worker]) = key(kind, subject);
    Trigger {
        task: subject.task.map(|task| setup.graph.task_name(task)),
        vertex: vertex.and(subject.vertex).map(|vertex| setup.graph.vertex_name(vertex)),
        worker,
        nth: (nth > 1).then_some(nth),
        ..Trigger::new(EventKind::Claim(kind).name())
    }
}
