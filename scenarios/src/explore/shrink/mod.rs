//! Shrinking: makes a failing scenario simpler, one edit at a time, for as long as the same check breaks first.

mod edit;
mod repair;
mod simplifier;

use std::sync::atomic::{AtomicBool, Ordering};

use super::draw;
use super::finding::Finding;
use crate::check::Violation;
use crate::compile::{Model, compile};
use crate::error::Error;
use crate::run::{Run, run_to_first_violation};
use crate::spec::Scenario;
use crate::spec::format::{Expect, ExploreLimits};
use crate::spec::write::to_toml;

pub(super) use edit::Area;
pub(super) use simplifier::Simplifier;

/// Shrinking stops here even if it could go on. The limit counts events and not time, so the result is repeatable.
const MOST_EVENTS: u64 = 1_200_000;
/// How many more events than the best so far a simpler scenario may take.
const LEEWAY: u64 = 10_000;
/// An edit shifts the timing, which can hide a bug that is still there. So a scenario that is left with more lines than
/// this is shrunk again, with each edit tried on several seeds.
const SHORT_ENOUGH: usize = 30;
const OTHER_SEEDS: u64 = 16;

/// Shrinks the finding's scenario until no edit helps, the limit on events is reached, or `stop` is set.
pub(super) fn shrink(finding: Finding, stop: &AtomicBool) -> Finding {
    // These two findings give no violation that a smaller scenario could be required to repeat.
    if [Violation::INCONCLUSIVE, Violation::DETERMINISM].contains(&finding.check) {
        return finding;
    }
    let try_out = |scenario: &Scenario, model: &Model| run_to_first_violation(model, scenario, &mut |_| {}).ok();
    let first = compile(&finding.scenario).ok().and_then(|model| try_out(&finding.scenario, &model));
    let Some(mut best) = first.filter(|run| fails_alike(run, &finding)) else { return finding };
    // A default timeout makes a file shorter but can make its run far longer, and that is not simpler.
    let mut budget = best.steps + LEEWAY;
    let mut smallest = finding.scenario.clone();
    let mut events_left = MOST_EVENTS.max(100 * budget);
    for seeds in [1, OTHER_SEEDS] {
        let mut simplifier = Simplifier::new(smallest, Area::All);
        let is_worth_it = |scenario: &Scenario| seeds == 1 || to_toml(scenario).lines().count() > SHORT_ENOUGH;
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
                if fails_alike(&run, &finding) {
                    budget = budget.min(run.steps + LEEWAY);
                    best = run;
                    simplifier.accept(candidate);
                    break;
                }
            }
        }
        smallest = simplifier.into_current();
    }
    Finding { message: best.violations.swap_remove(0).message, scenario: smallest, ..finding }
}

/// Returns whether the run breaks the same check first. A panic counts under `abort`, but it does not stand for another
/// violation of that check.
fn fails_alike(run: &Run, finding: &Finding) -> bool {
    let is_panic = |message: &str| message.starts_with("panic");
    run.violations
        .first()
        .is_some_and(|first| first.check == finding.check && is_panic(&first.message) == is_panic(&finding.message))
}

/// Shrinks the scenario if it fails. If it passes as it is, the faults that exploration draws for its seed are tried
/// too.
pub(crate) fn shrink_scenario(scenario: &Scenario) -> Result<Option<Finding>, Error> {
    let drawn = draw::for_run(scenario)?.into_owned();
    let as_it_is = Scenario { expect: Expect::default(), explore: ExploreLimits::default(), ..drawn };
    let mut finding = find_failure(as_it_is)?;
    if finding.is_none() {
        finding = find_failure(draw::for_exploration(scenario, scenario.seed)?)?;
    }
    Ok(finding.map(|finding| shrink(finding, &AtomicBool::new(false))))
}

fn find_failure(scenario: Scenario) -> Result<Option<Finding>, Error> {
    let run = run_to_first_violation(&compile(&scenario)?, &scenario, &mut |_| {})?;
    Ok(run.first_violation().map(|violation| Finding::new(violation, scenario)))
}
