//! From a seed to the complete scenario that it stands for.

use std::borrow::Cow;

use super::{fault_generator, random};
use crate::compile::Model;
use crate::error::Error;
use crate::spec::format::{Expect, ExploreLimits};
use crate::spec::scenario::Scenario;

impl Scenario {
    /// The complete scenario that exploration runs for this seed.
    pub fn explored(&self, seed: u64) -> Result<Scenario, Error> {
        Ok(self.build(seed, None)?.0)
    }

    /// What [`run`](Self::run) runs: the scenario with all that its seed draws beforehand, which for `random` is
    /// everything.
    pub fn drawn(&self) -> Result<Cow<'_, Scenario>, Error> {
        match self.explore.random_jobs {
            true => Ok(Cow::Owned(Scenario { expect: self.expect.clone(), ..self.explored(self.seed)? })),
            false => self.laid_out(),
        }
    }

    /// Returns a model too, unless one is `shared` between the seeds.
    pub(super) fn build(&self, seed: u64, shared: Option<&Model>) -> Result<(Scenario, Option<Model>), Error> {
        let mut scenario = match self.explore.random_jobs {
            true => random::draw(self, seed)?,
            false => Scenario { seed, expect: Expect::default(), explore: ExploreLimits::default(), ..self.clone() },
        };
        if scenario.has_loose_workload() {
            scenario = scenario.laid_out()?.into_owned();
        }
        let own = shared.is_none().then(|| scenario.model()).transpose()?;
        fault_generator::add_faults(
            &mut scenario,
            &self.explore,
            own.as_ref().or(shared).expect("one of them is there"),
        )?;
        Ok((scenario, own))
    }
}
