//! What every process knows from the start, and none can change.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::cluster::Cluster;
use crate::graph::{Cycles, Regions, Shares, Vertex, Workload};
use crate::ids::TaskId;
use crate::record::Record;
use crate::safeguard::{Safeguard, Safeguards};
use crate::settings::Settings;

/// The jobs, the machines and the settings.
#[non_exhaustive]
pub struct Setup {
    pub graph: Workload,
    pub cluster: Cluster,
    pub settings: Settings,
}

impl Setup {
    #[doc(hidden)]
    pub fn new(graph: Workload, cluster: Cluster, settings: Settings) -> Setup {
        Setup { graph, cluster, settings }
    }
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
    parts: RefCell<BTreeMap<PartOfSource, Rc<[Record]>>>,
}

/// The vertex by its first task, the part, and the number of parts.
type PartOfSource = (TaskId, u32, u32);

impl<'a> Environment<'a> {
    pub fn new(Setup { graph, cluster, settings }: &'a Setup, seed: u64, safeguards: Safeguards) -> Environment<'a> {
        let regions = if safeguards.on(Safeguard::MergeCyclicRegions) {
            Cow::Borrowed(&graph.regions)
        } else {
            Cow::Owned(Regions::new(&graph.topology(), Cycles::Kept))
        };
        let shares = Shares::new(graph, safeguards);
        Environment { graph, cluster, settings, seed, safeguards, regions, shares, parts: RefCell::default() }
    }

    /// A source always gives the same records, so a stream that restarts a thousand times asks it only once.
    pub(crate) fn read(&self, vertex: &Vertex, part: u32, parts: u32) -> Rc<[Record]> {
        let read = || vertex.source.as_ref().expect("only a source has parts").read(part, parts).into();
        self.parts.borrow_mut().entry((vertex.first_task, part, parts)).or_insert_with(read).clone()
    }

    pub(crate) fn on(&self, safeguard: Safeguard) -> bool {
        self.safeguards.on(safeguard)
    }
}
