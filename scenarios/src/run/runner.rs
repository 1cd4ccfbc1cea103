//! The run loop.

use std::collections::BTreeMap;

use wavetank_engine::history::Claim;
use wavetank_engine::policy::Policies;
use wavetank_engine::{Engine, Environment, Probe};
use wavetank_sim::Time;

use super::counts::Counter;
use super::streams::Meter;
use super::usage::UsageMeter;
use super::{JobResult, Run, Until, Violation};
use crate::check::{Leak, Panel, Verdict, World};
use crate::compile::Model;
use crate::history::digest::Digest;
use crate::history::event::{Event, Strike, Turn, What};
use crate::history::state::{Past, PastJob};
use crate::run::fault::{Injector, Planned};
use crate::run::panic;

/// How long after the last job the cluster is first asked whether it is clean. Each wait is twice the one before.
const FIRST_WAIT_FOR_CLEAN_UP: Time = Time::from_millis(8);

/// Why a run does not go on to its end.
enum Stop {
    Violation,
    OutOfEvents,
}

pub(super) struct Runner<'a> {
    model: &'a Model,
    seed: u64,
    engine: Engine<'a>,
    injector: Injector<'a>,
    observe: &'a mut dyn FnMut(&Event),
    past: Past,
    checks: Panel,
    counter: Counter,
    meter: Meter,
    usage: UsageMeter,
    digest: Digest,
    steps: u64,
    events: u64,
    probes: BTreeMap<Probe, u64>,
    strikes: Vec<(Time, Strike)>,
    planned: usize,
    violations: Vec<Violation>,
}

macro_rules! world {
    ($runner:ident) => {
        &World { setup: &$runner.model.setup, seed: $runner.seed, sim: &$runner.engine.sim, past: &$runner.past }
    };
}

impl<'a> Runner<'a> {
    pub fn new(
        model: &'a Model,
        env: &'a Environment<'a>,
        policies: &'a dyn Fn() -> Policies,
        plan: &'a [Planned<'a>],
        seed: u64,
        observe: &'a mut dyn FnMut(&Event),
    ) -> Runner<'a> {
        Runner {
            model,
            seed,
            engine: Engine::new(env, model.config.clone(), policies),
            injector: Injector::new(plan, &model.setup, seed),
            observe,
            past: Past::new(&model.setup),
            checks: model.checks(),
            counter: Counter::new(&model.setup),
            meter: Meter::new(&model.setup),
            usage: UsageMeter::new(&model.setup),
            digest: Digest::default(),
            steps: 0,
            events: 0,
            probes: BTreeMap::new(),
            strikes: Vec::new(),
            planned: plan.len(),
            violations: Vec::new(),
        }
    }

    pub fn run(mut self, until: Until) -> Run {
        let ending = panic::catch(|| {
            let ending = self.go_through_phases(until);
            if let Err(Stop::OutOfEvents) = ending {
                self.checks.settle(|check| check == "live", Verdict::Skipped("the event budget was spent".into()));
            }
            if until == Until::End || self.violations.is_empty() {
                self.checks
                    .finish(world!(self), |check, message| self.violations.push(Violation::at_end(check, message)));
            }
            ending
        });
        let is_inconclusive = matches!(ending, Ok(Err(Stop::OutOfEvents)));
        if let Err(message) = ending {
            self.break_check("abort", message);
        }
        self.into_run(is_inconclusive)
    }

    /// Only goes through the fault phase, for the sake of its events.
    pub fn pilot(mut self) {
        self.checks.settle(|check| check != "live", Verdict::Skipped(String::new()));
        _ = panic::catch(|| self.run_jobs(Until::End));
    }

    fn go_through_phases(&mut self, until: Until) -> Result<(), Stop> {
        self.run_jobs(until)?;
        self.publish(Event { at: self.engine.sim.now(), node: None, what: What::Turn(Turn::Healed) });
        self.injector.heal(&mut self.engine);
        self.run_jobs(until)?;
        if self.past.unfinished_jobs > 0 {
            let message = self.checks.live.check.describe_stall(world!(self));
            self.break_check("live", message);
            return Err(Stop::Violation);
        }
        let mut wait = FIRST_WAIT_FOR_CLEAN_UP;
        while !Leak::is_clean(world!(self)) && self.engine.sim.now() < self.deadline() {
            let limit = self.engine.sim.now() + wait;
            while self.step(limit, until)? {}
            wait = wait * 2;
        }
        self.checks.leak.check.is_due = true;
        Ok(())
    }

    /// Goes on until all jobs have ended, or until they stall with nothing more to come from the fault plan.
    fn run_jobs(&mut self, until: Until) -> Result<(), Stop> {
        self.publish_news();
        let mut deadline = self.deadline();
        loop {
            let (now, due) = (self.engine.sim.now(), self.injector.next_due());
            if due.is_some_and(|due| due <= now) {
                self.spend_event()?;
                if let Some(turn) = self.injector.act(&mut self.engine, &self.past) {
                    self.publish(Event { at: now, node: None, what: What::Turn(turn) });
                }
                self.publish_news();
            } else if self.past.unfinished_jobs == 0 {
                return Ok(());
            } else if !self.step(due.unwrap_or(deadline), until)? && due.is_none() {
                deadline = self.deadline();
                if deadline <= self.engine.sim.now() {
                    return Ok(());
                }
            }
        }
    }

    /// Carries out one event, or else moves the clock on to `limit`.
    fn step(&mut self, limit: Time, until: Until) -> Result<bool, Stop> {
        self.spend_event()?;
        let has_stepped = self.engine.step(limit);
        if !has_stepped {
            self.engine.sim.advance_to(limit);
        }
        self.publish_news();
        if until == Until::FirstViolation && !self.violations.is_empty() {
            Err(Stop::Violation)
        } else {
            Ok(has_stepped)
        }
    }

    fn spend_event(&mut self) -> Result<(), Stop> {
        self.steps += 1;
        if self.steps > self.model.max_events { Err(Stop::OutOfEvents) } else { Ok(()) }
    }

    fn deadline(&self) -> Time {
        self.checks.live.check.deadline(self.engine.sim.busy_until())
    }

    fn publish_news(&mut self) {
        while let Some(entry) = self.engine.sim.next_entry() {
            self.publish(entry.into());
        }
    }

    /// Hands an event to all who read the history.
    fn publish(&mut self, event: Event) {
        self.events += 1;
        self.digest.add(&event);
        self.past.observe(&event, &self.model.setup);
        let is_void = self.past.is_void(&event, &self.model.setup);
        match &event.what {
            What::Claim(Claim::Probe { probe }) => *self.probes.entry(probe.clone()).or_default() += 1,
            What::Turn(Turn::FaultFired(strike)) => self.strikes.push((event.at, *strike)),
            _ => {}
        }
        crate::history::log::event(&event, &self.model.setup);
        (self.observe)(&event);
        if !is_void {
            self.counter.observe(&event);
            self.usage.observe(&event, &self.past, &self.model.setup);
            self.meter.observe(&event, &self.model.setup);
            let on_broken =
                &mut |check, message| self.violations.push(Violation { check, message, event: Some(self.events - 1) });
            self.checks.observe(&event, world!(self), on_broken);
        }
        self.injector.observe(&event, &self.past);
    }

    fn break_check(&mut self, check: &'static str, message: String) {
        self.checks.settle(|name| name == check, Verdict::Broken(message.clone()));
        self.violations.push(Violation::at_end(check, message));
    }

    fn into_run(mut self, is_inconclusive: bool) -> Run {
        let (graph, results) = (&self.model.setup.graph, &self.checks.result.check);
        let job = |(id, past): (_, &PastJob)| JobResult {
            name: graph.jobs[id].name.clone(),
            start: past.submitted,
            end: past.ended.as_ref().map(|(at, _)| *at),
            ending: past.ended.as_ref().map(|(_, outcome)| outcome.clone()),
            outputs: results.outputs(id, world!(self)),
            stream: self.meter.metrics(id, past.ended.as_ref().map_or(self.engine.sim.now(), |(at, _)| *at)),
        };
        let jobs: Vec<JobResult> = self.past.jobs.entries().map(job).collect();
        self.counter.counts.reprocessed_records =
            jobs.iter().flat_map(|job| &job.stream).map(|stream| stream.reprocessed_records).sum();
        let mut has_fired = vec![false; self.planned];
        self.strikes.iter().for_each(|(_, strike)| has_fired[strike.fault] = true);
        Run {
            seed: self.seed,
            digest: self.digest.finish(),
            virtual_time: jobs.iter().map(|job| job.end.unwrap_or(self.engine.sim.now())).max().unwrap_or_default(),
            events: self.events,
            jobs,
            counts: self.counter.counts,
            usage: self.usage.finish(self.engine.sim.now(), &self.model.setup),
            probes: self.probes,
            strikes: self.strikes,
            unfired: (0..self.planned).filter(|&fault| !has_fired[fault]).collect(),
            checks: self.checks.into_verdicts(),
            violations: self.violations,
            is_inconclusive,
            steps: self.steps,
        }
    }
}
