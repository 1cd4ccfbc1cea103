//! Shrinking: makes a failing scenario simpler, one edit at a time, for as long as the same check breaks first.

mod edit;
mod repair;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use edit::Area;
use edit::Edit;
use toml::Table;
use wavetank_sim::stable_hash;

use crate::compile::Model;
use crate::error::Error;
use crate::explore::Finding;
use crate::format::{Expect, ExploreLimits, Scenario};
use crate::run::{Run, Until, Violation};

/// Shrinking stops here even if it could go on. The limit counts runs and not time, so the result is repeatable.
const MOST_RUNS: u32 = 10_000;

/// Walks from a scenario through ever simpler ones. Its caller says which of them to go on from.
pub(crate) struct Simplifier {
    current: Scenario,
    table: Table,
    area: Area,
    edits: Vec<Edit>,
    /// The next edit, and how many have been tried since one was last accepted.
    position: usize,
    tried: usize,
    seen: BTreeSet<u64>,
}

impl Simplifier {
    pub fn new(scenario: Scenario, area: Area) -> Simplifier {
        let (table, edits, position, tried, seen) = Default::default();
        let mut simplifier = Simplifier { current: Scenario::default(), table, area, edits, position, tried, seen };
        simplifier.accept(scenario);
        simplifier
    }

    pub fn current(&self) -> &Scenario {
        &self.current
    }

    /// The next valid scenario that is one edit simpler, or `None` when all have been tried.
    pub fn propose(&mut self) -> Option<(Scenario, Model)> {
        while self.tried < self.edits.len() {
            let edit = &self.edits[self.position % self.edits.len()];
            (self.position, self.tried) = (self.position % self.edits.len() + 1, self.tried + 1);
            let candidate = edit.apply(&self.current, &self.table).and_then(repair::repair);
            if let Some(candidate) =
                candidate.filter(|(scenario, _)| self.seen.insert(stable_hash(&scenario.to_toml())))
            {
                return Some(candidate);
            }
        }
        None
    }

    pub fn accept(&mut self, scenario: Scenario) {
        self.seen.insert(stable_hash(&scenario.to_toml()));
        self.table = scenario.to_table();
        self.edits = edit::edits(&scenario, &self.table, self.area);
        // The edit that has moved up into the accepted one's place is next.
        (self.current, self.position, self.tried) = (scenario, self.position.saturating_sub(1), 0);
    }
}

pub(crate) fn shrink(finding: Finding, stop: &AtomicBool) -> Finding {
    let try_out = |scenario: &Scenario, model: &Model| {
        let run = model.run_until(Until::FirstViolation, scenario, &mut |_| {}).ok()?;
        run.violations.first().is_some_and(|violation| is_like(violation, &finding)).then_some(run)
    };
    let Some(mut best): Option<Run> =
        finding.scenario.model().ok().and_then(|model| try_out(&finding.scenario, &model))
    else {
        return finding;
    };
    let mut simplifier = Simplifier::new(finding.scenario.clone(), Area::All);
    // A default timeout makes a file shorter but can make its run far longer, and that is not simpler.
    let budget = 4 * best.steps + 10_000;
    for _ in (0..MOST_RUNS).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let Some((candidate, mut model)) = simplifier.propose() else { break };
        model.max_events = model.max_events.min(budget);
        if let Some(run) = try_out(&candidate, &model) {
            best = run;
            simplifier.accept(candidate);
        }
    }
    Finding { message: best.violations.swap_remove(0).message, scenario: simplifier.current, ..finding }
}

/// A panic counts under `abort`, but is no stand-in for another violation of that check.
fn is_like(violation: &Violation, finding: &Finding) -> bool {
    violation.check == finding.check && violation.message.starts_with("panic") == finding.message.starts_with("panic")
}

impl Scenario {
    /// The simplest scenario found that breaks the same check, or `None` if this one breaks none. If it passes as it
    /// is, the faults that exploration draws for its seed are tried too.
    pub fn shrink(&self) -> Result<Option<Finding>, Error> {
        let fail = |scenario: Scenario| -> Result<Option<Finding>, Error> {
            let run = scenario.model()?.run_until(Until::FirstViolation, &scenario, &mut |_| {})?;
            Ok(Finding::cause(&run).map(|violation| Finding::new(violation, scenario).shrunk(&AtomicBool::new(false))))
        };
        match fail(Scenario {
            expect: Expect::default(),
            explore: ExploreLimits::default(),
            ..self.drawn()?.into_owned()
        })? {
            None => fail(self.explored(self.seed)?),
            found => Ok(found),
        }
    }
}
