//! Faults as data: each fires at a time or on an event, before the next event.

mod effect;
mod plan;
mod strike;

use std::collections::BTreeMap;

use effect::{Effect, Effects};
pub(crate) use plan::{Planned, plan};
use wavetank_engine::history::ClaimKind;
use wavetank_engine::ids::WorkerId;
use wavetank_engine::{Engine, Setup};
use wavetank_sim::{Term, Time};

use crate::event::{Event, EventKind, Strike, Subject, Turn};
use crate::format::FaultKind;
use crate::past::{Past, Stage};

enum Action {
    /// With the subject of the event that triggered it.
    Fire(usize, Subject),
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
    /// The last driver that a failover has struck.
    deposed: Option<Term>,
}

impl<'a> Injector<'a> {
    pub fn new(plan: &'a [Planned<'a>], setup: &'a Setup, seed: u64) -> Injector<'a> {
        let (armed, lurking, agenda, scheduled, effects) = Default::default();
        let mut injector = Injector { plan, setup, seed, armed, lurking, agenda, scheduled, effects, deposed: None };
        for (worker, machine) in setup.cluster.workers.entries().filter(|(_, machine)| machine.join_at > Time::ZERO) {
            injector.schedule(machine.join_at, Action::Join(worker));
        }
        for (index, Planned { fault, filter, .. }) in plan.iter().enumerate() {
            match filter {
                Some(filter) => injector.armed.entry(filter.kind).or_default().push((index, 0)),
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
                let kind = self.plan[index].fault.kind;
                let has_driver = self.deposed < Some(past.leader);
                let (strike, opening) = match kind {
                    FaultKind::Cancel | FaultKind::Stop | FaultKind::EpochBump | FaultKind::DriverFailover
                        if !has_driver =>
                    {
                        (None, Some(ClaimKind::TermBegan))
                    }
                    _ => (self.strike(index, trigger, engine, past), next_opening(kind)),
                };
                if let (None, Some(opening)) = (strike, opening) {
                    self.lurking.entry(EventKind::Claim(opening)).or_default().push((index, trigger));
                }
                strike.map(Turn::FaultFired)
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

    fn schedule(&mut self, at: Time, action: Action) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), action);
    }
}

/// The event after which a fault that needs a running job or attempt, a write or an output may find one.
fn next_opening(kind: FaultKind) -> Option<ClaimKind> {
    match kind {
        FaultKind::TaskError => Some(ClaimKind::TaskStarted),
        FaultKind::Stop => Some(ClaimKind::JobSubmitted),
        FaultKind::PartialWrite => Some(ClaimKind::ShuffleWrite),
        FaultKind::Corrupt | FaultKind::LoseOutput => Some(ClaimKind::OutputRegistered),
        _ => None,
    }
}
