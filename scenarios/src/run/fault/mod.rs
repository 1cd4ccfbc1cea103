//! Faults as data: each fires at a time, at a rate, or on an event before the next event.

mod effect;
mod hazard;
mod plan;
mod strike;

use std::collections::BTreeMap;

use effect::{Effect, Effects};
use hazard::Hazard;
pub(crate) use plan::{Planned, plan};
use wavetank_engine::history::ClaimKind;
use wavetank_engine::ids::WorkerId;
use wavetank_engine::{Engine, Setup};
use wavetank_sim::{Term, Time};

use crate::history::event::{Event, EventKind, Strike, Subject, Turn};
use crate::history::state::{Past, Stage};
use crate::spec::format::{Fault, FaultKind};

enum Action {
    /// With the subject of the event that triggered it.
    Fire(usize, Subject),
    Chance(Box<Hazard>),
    Lift(Strike, Vec<Effect>),
    /// A decommissioned worker's notice is over.
    ShutDown(Strike),
    Join(WorkerId),
    /// A standby driver starts.
    TakeOver,
}

pub(crate) struct Injector<'a> {
    plan: &'a [Planned<'a>],
    setup: &'a Setup,
    seed: u64,
    /// The faults that wait for each kind of event, with how often each has matched.
    armed: BTreeMap<EventKind, Vec<(usize, u32)>>,
    /// Faults that were due but found nothing to strike, by the event that will give them something.
    lurking: BTreeMap<EventKind, Vec<(usize, Subject)>>,
    agenda: BTreeMap<(Time, u64), Action>,
    scheduled: u64,
    effects: Effects,
    /// How often each fault at a rate has struck.
    hits: BTreeMap<usize, u32>,
    /// The last driver that a failover has struck.
    deposed: Option<Term>,
}

impl<'a> Injector<'a> {
    pub fn new(plan: &'a [Planned<'a>], setup: &'a Setup, seed: u64) -> Injector<'a> {
        let (armed, lurking, agenda, scheduled, effects, hits) = Default::default();
        let mut injector =
            Injector { plan, setup, seed, armed, lurking, agenda, scheduled, effects, hits, deposed: None };
        for (worker, machine) in setup.cluster.workers.entries() {
            if let Some(at) = machine.join_at.filter(|&at| at > Time::ZERO) {
                injector.schedule(at, Action::Join(worker));
            }
        }
        for (index, Planned { fault, filter, .. }) in plan.iter().enumerate() {
            match filter {
                Some(filter) => injector.armed.entry(filter.kind).or_default().push((index, 0)),
                None if fault.rate.is_some() => {
                    for mut hazard in Hazard::all_of(index, plan, setup, seed) {
                        let first = fault.after.unwrap_or_default() + hazard.next_gap();
                        injector.schedule(first, Action::Chance(Box::new(hazard)));
                    }
                }
                None => {
                    // At zero the processes have not even started.
                    let at = (fault.at.unwrap_or_default() + fault.after.unwrap_or_default()).max(Time::from_nanos(1));
                    injector.schedule(at, Action::Fire(index, Subject::default()));
                }
            }
        }
        injector
    }

    pub fn next_due(&self) -> Option<Time> {
        self.agenda.first_key_value().map(|(&(due, _), _)| due)
    }

    pub fn observe(&mut self, event: &Event, past: &Past) {
        if self.armed.is_empty() && self.lurking.is_empty() {
            return;
        }
        let kind = event.kind();
        for (index, subject) in self.lurking.remove(&kind).unwrap_or_default() {
            self.schedule(event.at, Action::Fire(index, subject));
        }
        let Some(mut armed) = self.armed.remove(&kind) else { return };
        let subject = event.subject(self.setup);
        armed.retain_mut(|(index, matches)| {
            let Planned { fault, filter: Some(filter), .. } = &self.plan[*index] else { return false };
            if filter.matches(event, &subject) {
                *matches += 1;
                if filter.firing.contains(matches) {
                    let attempt = subject
                        .attempt
                        .filter(|&attempt| past.find(attempt).is_some_and(|attempt| attempt.stage != Stage::Over));
                    self.schedule(
                        event.at + fault.after.unwrap_or_default(),
                        Action::Fire(*index, Subject { attempt, ..subject }),
                    );
                }
            }
            *matches + 1 < filter.firing.end
        });
        self.armed.extend((!armed.is_empty()).then_some((kind, armed)));
    }

    /// Carries out the action that is due first.
    pub fn act(&mut self, engine: &mut Engine, past: &Past) -> Option<Turn> {
        match self.agenda.pop_first()?.1 {
            Action::Fire(index, trigger) => {
                let fault = self.plan[index].fault;
                let (strike, opening) = match self.lacks_driver(fault.kind, past) {
                    true => (None, Some(ClaimKind::TermBegan)),
                    false => (self.strike(index, trigger, engine, past), next_opening(fault)),
                };
                if let (None, Some(opening)) = (strike, opening) {
                    self.lurking.entry(EventKind::Claim(opening)).or_default().push((index, trigger));
                }
                strike.map(Turn::FaultFired)
            }
            Action::Chance(mut hazard) => {
                let (index, victim, fault) = (hazard.fault, hazard.victim, self.plan[hazard.fault].fault);
                if fault.times.is_some() && self.hits.get(&index).copied() == fault.times {
                    return None;
                }
                self.schedule(engine.sim.now() + hazard.next_gap(), Action::Chance(hazard));
                let strike =
                    (!self.lacks_driver(fault.kind, past)).then(|| self.strike(index, victim, engine, past))??;
                *self.hits.entry(index).or_default() += 1;
                Some(Turn::FaultFired(strike))
            }
            Action::Lift(strike, effects) => {
                effects.into_iter().for_each(|effect| self.effects.lift(effect, &mut engine.sim));
                Some(Turn::FaultLifted(strike))
            }
            Action::ShutDown(strike) => {
                self.take_down(strike, engine);
                None
            }
            Action::TakeOver => {
                engine.start_standby();
                None
            }
            Action::Join(worker) => {
                engine.sim.start(worker.node());
                None
            }
        }
    }

    pub fn heal(&mut self, engine: &mut Engine) {
        self.armed.clear();
        self.lurking.clear();
        // A worker that is draining gets no work until it has been replaced.
        for action in std::mem::take(&mut self.agenda).into_values() {
            match action {
                Action::ShutDown(strike) => self.take_down(strike, engine),
                Action::TakeOver => engine.start_standby(),
                _ => {}
            }
        }
        self.agenda.clear();
        self.effects.lift_all(&mut engine.sim);
    }

    fn lacks_driver(&self, kind: FaultKind, past: &Past) -> bool {
        matches!(kind, FaultKind::Cancel | FaultKind::Stop | FaultKind::EpochBump | FaultKind::DriverFailover)
            && self.deposed >= Some(past.leader)
    }

    fn schedule(&mut self, at: Time, action: Action) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), action);
    }
}

/// The event after which a fault that needs a running job or attempt, a write or an output may find one.
fn next_opening(fault: &Fault) -> Option<ClaimKind> {
    match fault.kind {
        FaultKind::Pause if fault.task.is_some() => Some(ClaimKind::TaskStarted),
        FaultKind::TaskError => Some(ClaimKind::TaskStarted),
        FaultKind::Stop => Some(ClaimKind::JobSubmitted),
        FaultKind::PartialWrite => Some(ClaimKind::ShuffleWrite),
        FaultKind::Corrupt | FaultKind::LoseOutput => Some(ClaimKind::OutputRegistered),
        _ => None,
    }
}
