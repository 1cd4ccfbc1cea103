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
use crate::explore::finding::Finding;
use crate::run::{Run, Until, Violation};
use crate::spec::format::{Expect, ExploreLimits};
use crate::spec::scenario::Scenario;

/// Shrinking stops here even if it could go on. The limit counts events and not time, so the result is repeatable.
const MOST_EVENTS: u64 = 1_200_000;
/// How many more events than the best so far a simpler scenario may take.
const LEEWAY: u64 = 10_000;
/// An edit shifts the timing, which can hide a bug that is still there. So a scenario that is left with more lines than
/// this is shrunk again, with each edit tried on several seeds.
const SHORT_ENOUGH: usize = 30;
const OTHER_SEEDS: u64 = 16;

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
    // Those two say nothing that a smaller scenario could be held to.
    if [Violation::INCONCLUSIVE, Violation::DETERMINISM].contains(&finding.check) {
        return finding;
    }
    let try_out =
        |scenario: &Scenario, model: &Model| model.run_until(Until::FirstViolation, scenario, &mut |_| {}).ok();
    let first = finding.scenario.model().ok().and_then(|model| try_out(&finding.scenario, &model));
    let Some(mut best) = first.filter(|run| is_alike(run, &finding)) else { return finding };
    // A default timeout makes a file shorter but can make its run far longer, and that is not simpler.
    let mut budget = best.steps + LEEWAY;
    let (mut smallest, mut events_left) = (finding.scenario.clone(), MOST_EVENTS.max(100 * budget));
    for seeds in [1, OTHER_SEEDS] {
        let mut simplifier = Simplifier::new(smallest, Area::All);
        let is_worth_it = |scenario: &Scenario| seeds == 1 || scenario.to_toml().lines().count() > SHORT_ENOUGH;
        while events_left > 0
            && !stop.load(Ordering::Relaxed)
            && is_worth_it(simplifier.current())
            && let Some((mut candidate, mut model)) = simplifier.propose()
        {
            model.max_events = model.max_events.min(budget);
            for seed in [candidate.seed].into_iter().chain(1..seeds) {
                candidate.seed = seed;
                let Some(run) = try_out(&candidate, &model) else { break };
                events_left = events_left.saturating_sub(run.steps);
                if is_alike(&run, &finding) {
                    (budget, best) = (budget.min(run.steps + LEEWAY), run);
                    simplifier.accept(candidate);
                    break;
                }
            }
        }
        smallest = simplifier.current;
    }
    Finding { message: best.violations.swap_remove(0).message, scenario: smallest, ..finding }
}

/// A panic counts under `abort`, but is no stand-in for another violation of that check.
fn is_alike(run: &Run, finding: &Finding) -> bool {
    let is_panic = |message: &str| message.starts_with("panic");
    run.violations
        .first()
        .is_some_and(|first| first.check == finding.check && is_panic(&first.message) == is_panic(&finding.message))
}

impl Scenario {
    /// The simplest scenario found that breaks the same check, or `None` if this one breaks none. If it passes as it
    /// is, the faults that exploration draws for its seed are tried too.
    pub fn shrink(&self) -> Result<Option<Finding>, Error> {
        let fail = |scenario: Scenario| -> Result<Option<Finding>, Error> {
            let run = scenario.model()?.run_until(Until::FirstViolation, &scenario, &mut |_| {})?;
            Ok(run.flaw().map(|violation| shrink(Finding::new(violation, scenario), &AtomicBool::new(false))))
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
