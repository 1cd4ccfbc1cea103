//! From a scenario to what the engine runs. Names are resolved here, and all that is wrong is refused here.

mod cluster;
mod graph;
mod layout;
mod names;
mod plan;
mod settings;
mod streams;

use std::collections::BTreeMap;

pub(crate) use names::Names;
use wavetank_engine::ids::{IdVec, JobId};
use wavetank_engine::policy::{Failover, JobOrder, Placement, Policies, Speculation};
use wavetank_engine::{Safeguards, Setup};
use wavetank_sim::Config;

use crate::check::{Check, Panel};
use crate::error::{Error, Problem};
use crate::spec::registry::Maker;
use crate::spec::scenario::Scenario;

/// A scenario without its seed and its faults, ready to be run any number of times.
pub struct Model {
    /// What checks may see. Its settings do not say which safeguards are off.
    pub setup: Setup,
    pub(crate) config: Config,
    pub(crate) safeguards: Safeguards,
    pub(crate) max_events: u64,
    pub(crate) names: Names,
    pub(crate) groups: cluster::Groups,
    checks: BTreeMap<&'static str, Maker<dyn Check>>,
    placement: Maker<dyn Placement>,
    job_order: Maker<dyn JobOrder>,
    speculation: Maker<dyn Speculation>,
    pub(crate) failover: Maker<dyn Failover>,
    pub(crate) states_failover: bool,
    /// For each job, the one whose computation it takes up from a savepoint.
    continues: IdVec<JobId, Option<JobId>>,
}

impl Scenario {
    /// Checks the scenario, and reads its source files. Arrivals and replicas are drawn from its seed.
    pub fn model(&self) -> Result<Model, Error> {
        self.laid_out()?.model_as_written()
    }

    /// Without regard to arrivals and replicas.
    pub(crate) fn model_as_written(&self) -> Result<Model, Error> {
        Model::new(self).map_err(|problem| self.origin.locate(problem))
    }
}

impl Model {
    fn new(scenario: &Scenario) -> Result<Model, Problem> {
        settings::validate(scenario)?;
        let (registry, mut settings) = (&scenario.registry, scenario.engine.clone());
        let safeguards = Safeguards::without(&std::mem::take(&mut settings.without));
        let at = |key: &'static str| move |message| Problem::new(format!("engine.{key}"), message);
        let (cluster, groups) = cluster::build(&scenario.cluster, settings.local_execution)?;
        let names = Names::new(scenario)?;
        let graph = graph::build(scenario, &names, &cluster)?;
        let mut config = Config::default();
        (config.network, config.disk, config.store) =
            (scenario.network.clone(), scenario.disk.clone(), scenario.store.clone());
        Ok(Model {
            config,
            safeguards,
            max_events: scenario.max_events.unwrap_or(50_000_000 + 1000 * graph.task_count() as u64),
            names,
            groups,
            checks: registry.shelves().checks.clone(),
            placement: registry
                .build("placement policy", |all| &all.placements, &settings.placement)
                .map_err(at("placement"))?,
            job_order: registry
                .build("job order", |all| &all.job_orders, &settings.job_order)
                .map_err(at("job_order"))?,
            speculation: registry
                .build("speculation policy", |all| &all.speculations, &settings.speculation)
                .map_err(at("speculation"))?,
            failover: registry
                .build("failover strategy", |all| &all.failovers, &settings.failover)
                .map_err(at("failover"))?,
            states_failover: !settings.failover.is("lineage") || scenario.origin.states("engine", "failover"),
            continues: streams::continuations(&graph, scenario),
            setup: Setup::new(graph, cluster, settings),
        })
    }

    pub(crate) fn checks(&self) -> Panel {
        Panel::new(&self.setup, &self.config, &self.continues, self.checks.iter().map(|(&name, make)| (name, make())))
    }

    pub(crate) fn policies(&self) -> Policies {
        Policies {
            placement: (self.placement)(),
            job_order: (self.job_order)(),
            speculation: (self.speculation)(),
            failover: (self.failover)(),
        }
    }
}
