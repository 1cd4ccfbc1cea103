//! One run: the engine under its faults, then a healed phase, with the checks watching throughout.

mod counts;
mod expectation;
pub(crate) mod fault;
mod panic;
mod record;
mod runner;
mod streams;
mod usage;

pub use counts::Counts;
pub use record::{JobResult, Run, Violation};
use runner::Runner;
pub use streams::{Spread, StreamMetrics};
pub use usage::Usage;
use wavetank_engine::{Environment, Safeguards};

use crate::compile::Model;
use crate::error::Error;
use crate::history::event::Event;
use crate::spec::scenario::Scenario;

/// How far a run goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    End,
    /// Enough to know which check breaks first. `[expect]` is left aside.
    FirstViolation,
}

impl Scenario {
    /// Runs the scenario with its own seed. For `random`, that seed first draws the jobs and the faults.
    pub fn run(&self) -> Result<Run, Error> {
        let scenario = self.drawn()?;
        scenario.model()?.run(&scenario, |_| {})
    }
}

impl Model {
    /// Runs with the seed, the faults and the expectations of `scenario`, which is otherwise the one that the model was
    /// made from. `observe` gets each event as it happens.
    pub fn run(&self, scenario: &Scenario, mut observe: impl FnMut(&Event)) -> Result<Run, Error> {
        self.validate(scenario)?;
        let mut run = self.run_until(Until::End, scenario, &mut observe)?;
        run.violations.extend(
            expectation::unmet(&scenario.expect, &run).into_iter().map(|message| Violation::at_end("expect", message)),
        );
        Ok(run)
    }

    /// Checks the faults and the expectations of `scenario` without running it.
    pub fn validate(&self, scenario: &Scenario) -> Result<(), Error> {
        let checked = fault::plan(&scenario.faults, self).and(expectation::validate(&scenario.expect, self));
        checked.map_err(|problem| scenario.origin.locate(problem))
    }

    pub(crate) fn run_until(
        &self,
        until: Until,
        scenario: &Scenario,
        observe: &mut dyn FnMut(&Event),
    ) -> Result<Run, Error> {
        self.with_runner(scenario, self.safeguards, observe, |runner| runner.run(until))
    }

    /// A run with every safeguard on and no verdict, to see which events there are to aim at.
    pub(crate) fn pilot(&self, scenario: &Scenario, observe: &mut dyn FnMut(&Event)) -> Result<(), Error> {
        self.with_runner(scenario, Safeguards::default(), observe, |runner| runner.pilot())
    }

    fn with_runner<T>(
        &self,
        scenario: &Scenario,
        safeguards: Safeguards,
        observe: &mut dyn FnMut(&Event),
        run: impl FnOnce(Runner) -> T,
    ) -> Result<T, Error> {
        let plan = fault::plan(&scenario.faults, self).map_err(|problem| scenario.origin.locate(problem))?;
        let environment = Environment::new(&self.setup, scenario.seed, safeguards);
        Ok(run(Runner::new(self, &environment, &|| self.policies(), &plan, scenario.seed, observe)))
    }
}
