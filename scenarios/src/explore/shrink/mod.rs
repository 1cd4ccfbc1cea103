//! Shrinking: makes a failing scenario simpler, one edit at a time, for as long as it fails for the same cause.

mod edit;
mod repair;
mod simplifier;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use wavetank_engine::history::{Claim, Failure};

use super::cause::{Cause, plain_words};
use super::draw;
use super::finding::Finding;
use crate::check::Violation;
use crate::compile::{Model, compile};
use crate::error::Error;
use crate::history::Event;
use crate::run::run_to_first_violation;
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
    let first = compile(&finding.scenario).ok().and_then(|model| FailedRun::find(&finding.scenario, &model));
    let Some((steps, Some(original))) = first else { return finding };
    if original.cause != finding.cause() {
        return finding;
    }
    let mut message = original.message.clone();
    // A default timeout makes a file shorter but can make its run far longer, and that is not simpler.
    let mut budget = steps + LEEWAY;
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
                let Some((steps, failed)) = FailedRun::find(&candidate, &model) else { break };
                events_left = events_left.saturating_sub(steps);
                if let Some(failed) = failed
                    && failed.has_cause_of(&original)
                {
                    budget = budget.min(steps + LEEWAY);
                    message = failed.message;
                    simplifier.accept(candidate);
                    break;
                }
            }
        }
        smallest = simplifier.into_current();
    }
    Finding { message, scenario: smallest, ..finding }
}

/// A run that broke a check.
struct FailedRun {
    message: String,
    cause: Cause,
    /// The plain words of each error that an operator, a sink or a disk gave before the check broke.
    errors: BTreeSet<BTreeSet<String>>,
}

impl FailedRun {
    /// Runs the scenario. Returns how many events that took, and the failure if there was one.
    fn find(scenario: &Scenario, model: &Model) -> Option<(u64, Option<FailedRun>)> {
        let mut errors = BTreeSet::new();
        let mut note_error = |event: &Event| match event.claim() {
            Some(Claim::TaskFailed { failure: Failure::UserError { message }, .. }) => {
                errors.insert(message.to_string());
            }
            Some(Claim::TaskFailed { failure: Failure::Disk { error }, .. }) => {
                errors.insert(error.to_string());
            }
            _ => {}
        };
        let run = run_to_first_violation(model, scenario, &mut note_error).ok()?;
        let failed = run.violations.into_iter().next().map(|Violation { check, message, .. }| FailedRun {
            cause: Cause::new(check, &message, scenario),
            message,
            errors: errors.iter().map(|error| plain_words(error, scenario)).collect(),
        });
        Some((run.steps, failed))
    }

    /// A simpler scenario may shed errors that had no part in the failure. One with a new error may fail because of it.
    fn has_cause_of(&self, original: &FailedRun) -> bool {
        self.cause == original.cause && self.errors.is_subset(&original.errors)
    }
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
