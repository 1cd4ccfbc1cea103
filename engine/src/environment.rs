//! What every process knows from the start, and none can change.

use std::borrow::Cow;

use crate::cluster::Cluster;
use crate::graph::{Regions, Shares, Workload};
use crate::safeguard::{Safeguard, Safeguards};
use crate::settings::Settings;

/// The jobs, the machines and the settings.
pub struct Setup {
    pub graph: Workload,
    pub cluster: Cluster,
    pub settings: Settings,
}

/// A [`Setup`] with a seed and the safeguards, which checks must not see.
pub struct Environment<'a> {
    pub(crate) graph: &'a Workload,
    pub(crate) cluster: &'a Cluster,
    pub(crate) settings: &'a Settings,
    pub(crate) seed: u64,
    pub(crate) safeguards: Safeguards,
    pub(crate) regions: Cow<'a, Regions>,
    pub(crate) shares: Shares,
}

impl<'a> Environment<'a> {
    pub fn new(Setup { graph, cluster, settings }: &'a Setup, seed: u64, safeguards: Safeguards) -> Environment<'a> {
        let regions = match safeguards.on(Safeguard::MergeCyclicRegions) {
            true => Cow::Borrowed(&graph.regions),
            false => Cow::Owned(Regions::new(graph, false)),
        };
        let shares = Shares::new(graph, safeguards.on(Safeguard::CoLocate));
        Environment { graph, cluster, settings, seed, safeguards, regions, shares }
    }

    pub(crate) fn on(&self, safeguard: Safeguard) -> bool {
        self.safeguards.on(safeguard)
    }
}
