//! Turns a seed into the complete scenario that it stands for.

use std::borrow::Cow;

use super::faults::add_faults;
use super::random;
use crate::compile::{compile, layout};
use crate::error::Error;
use crate::spec::Scenario;
use crate::spec::format::{Expect, ExploreLimits};

/// Returns the scenario with all that its own seed draws before a run. For `random`, that is everything.
pub(crate) fn for_run(scenario: &Scenario) -> Result<Cow<'_, Scenario>, Error> {
    if !scenario.explore.random_jobs {
        return layout::lay_out(scenario);
    }
    Ok(Cow::Owned(Scenario { expect: scenario.expect.clone(), ..for_exploration(scenario, scenario.seed)? }))
}

/// Returns the scenario that exploration runs for this seed, with its drawn faults.
pub(crate) fn for_exploration(template: &Scenario, seed: u64) -> Result<Scenario, Error> {
    let mut scenario = without_faults(template, seed)?;
    let model = compile(&scenario)?;
    add_faults(&mut scenario, &template.explore, &model)?;
    Ok(scenario)
}

/// Returns the scenario that exploration runs for this seed, before it adds any faults.
pub(super) fn without_faults(template: &Scenario, seed: u64) -> Result<Scenario, Error> {
    let scenario = if template.explore.random_jobs {
        random::draw(template, seed)?
    } else {
        Scenario { seed, expect: Expect::default(), explore: ExploreLimits::default(), ..template.clone() }
    };
    if layout::depends_on_seed(&scenario) { Ok(layout::lay_out(&scenario)?.into_owned()) } else { Ok(scenario) }
}
