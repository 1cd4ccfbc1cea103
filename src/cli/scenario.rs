//! The options that go with a scenario, wherever one is read.

use std::path::PathBuf;

use super::Context;
use crate::{Error, Overrides, Scenario};

#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// A TOML file, or the name of a bundled scenario
    scenario: PathBuf,
    /// Change any setting, such as engine.failover=region
    #[arg(long, value_name = "KEY.PATH=VALUE", help_heading = "Scenario")]
    set: Vec<String>,
    /// Turn a safeguard off; `wavetank zoo` lists them
    #[arg(long, value_name = "SAFEGUARD", help_heading = "Scenario")]
    without: Vec<String>,
    /// Replace the cluster with this many equal workers, present from the start
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    workers: Option<u32>,
    /// Replace the cluster with equal workers of this many slots
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    slots: Option<u32>,
    /// Add the faults of another file
    #[arg(long, value_name = "FILE", help_heading = "Scenario")]
    faults: Vec<PathBuf>,
}

impl ScenarioArgs {
    /// `seed` replaces the scenario's own.
    pub(super) fn load(self, seed: Option<u64>, context: &Context) -> Result<Scenario, Error> {
        let mut overrides = Overrides::default();
        (overrides.set, overrides.without, overrides.faults) = (self.set, self.without, self.faults);
        (overrides.workers, overrides.slots) = (self.workers, self.slots);
        let mut scenario = Scenario::load_with(&self.scenario, &overrides)?.with_registry(&context.registry);
        scenario.seed = seed.unwrap_or(scenario.seed);
        Ok(scenario)
    }
}
