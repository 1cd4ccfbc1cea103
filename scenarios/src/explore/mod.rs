//! Exploration: each seed becomes a complete scenario and is run. What fails is shrunk.

mod draw;
mod fault_generator;
pub mod finding;
mod harness;
pub(crate) mod random;
mod sample;
mod shards;
pub(crate) mod shrink;
pub mod strategy;
mod trial;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use harness::parse_seeds;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use shards::ExploredShard;
use trial::Trial;
use wavetank_engine::Probe;

use crate::compile::Model;
use crate::error::Error;
use crate::explore::finding::Finding;
use crate::explore::shrink::shrink;
use crate::shard::Shard;
use crate::spec::format::FaultKind;
use crate::spec::registry::Registry;
use crate::spec::scenario::Scenario;
use crate::threads;

/// Seeds are run in batches that grow to this size. A batch is counted in order, so threads change nothing.
const LARGEST_BATCH: u64 = 512;

/// A search for seeds that break a check.
#[derive(Clone)]
pub struct Explore {
    scenario: Scenario,
    seeds: Range<u64>,
    shard: Shard,
    threads: usize,
    keeps_going: bool,
    checks_determinism: bool,
    stop: Arc<AtomicBool>,
    regressions: Option<PathBuf>,
    required_probes: Vec<String>,
}

/// What an exploration has seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exploration {
    pub runs: u64,
    pub faults_planned: u64,
    /// Planned faults that fired at least once, in all and by kind.
    pub faults_fired: u64,
    pub kinds_fired: BTreeMap<FaultKind, u64>,
    pub jobs: u64,
    pub jobs_succeeded: u64,
    /// How often each probe was reached. The engine's own are all listed, with zeros.
    pub probes: BTreeMap<String, u64>,
    #[serde(skip)]
    pub failures: Vec<Finding>,
}

impl Explore {
    /// Seeds 0 to 999, on all cores, up to the first failure.
    pub fn new(scenario: Scenario) -> Explore {
        let (threads, keeps_going, checks_determinism, stop, regressions, required_probes) = Default::default();
        Explore {
            scenario,
            seeds: 0..1000,
            shard: Shard::WHOLE,
            threads,
            keeps_going,
            checks_determinism,
            stop,
            regressions,
            required_probes,
        }
    }

    /// Adds your own parts and checks.
    pub fn registry(mut self, registry: Registry) -> Explore {
        self.scenario.registry = self.scenario.registry.merge(&registry);
        self
    }

    pub fn seeds(self, seeds: Range<u64>) -> Explore {
        Explore { seeds, ..self }
    }

    /// Takes only this shard's part of the seeds.
    pub fn shard(self, shard: Shard) -> Explore {
        Explore { shard, ..self }
    }

    /// 0 is one for each core.
    pub fn threads(self, threads: usize) -> Explore {
        Explore { threads, ..self }
    }

    pub fn keep_going(self, keeps_going: bool) -> Explore {
        Explore { keeps_going, ..self }
    }

    /// Runs each seed twice, and reports the first event that differs.
    pub fn check_determinism(self, checks_determinism: bool) -> Explore {
        Explore { checks_determinism, ..self }
    }

    /// Setting the flag ends the exploration early. What was found is kept, shrunk as far as it had got.
    pub fn stop_on(self, stop: Arc<AtomicBool>) -> Explore {
        Explore { stop, ..self }
    }

    pub fn run(&self) -> Result<Exploration, Error> {
        self.run_with(|_| Ok(()))
    }

    /// Calls `on_progress` with all that has been seen so far, after each batch of seeds.
    pub fn run_with(
        &self,
        mut on_progress: impl FnMut(&Exploration) -> Result<(), Error>,
    ) -> Result<Exploration, Error> {
        let pool = threads::pool(self.threads)?;
        let model = (!self.scenario.varies_with_seed()).then(|| self.scenario.model()).transpose()?;
        let mut exploration = Exploration {
            probes: Probe::BUILT_IN.iter().map(|probe| (probe.0.to_string(), 0)).collect(),
            ..Exploration::default()
        };
        let (mut next, mut size) = (self.seeds.start, 4);
        while next < self.seeds.end && !self.is_stopped() && (self.keeps_going || exploration.failures.is_empty()) {
            let batch = next..self.seeds.end.min(next.saturating_add(size * self.shard.count()));
            (next, size) = (batch.end, LARGEST_BATCH.min(size * 2));
            let attempt = |seed| {
                (self.shard.holds(seed - self.seeds.start) && !self.is_stopped())
                    .then(|| self.try_seed(seed, model.as_ref()))
            };
            let mut findings = Vec::new();
            for trial in pool.install(|| batch.into_par_iter().filter_map(attempt).collect::<Vec<_>>()) {
                findings.extend(trial?.add_to(&mut exploration));
                if !self.keeps_going && !findings.is_empty() {
                    break;
                }
            }
            exploration.failures.extend(
                pool.install(|| {
                    findings.into_par_iter().map(|finding| shrink(finding, &self.stop)).collect::<Vec<_>>()
                }),
            );
            on_progress(&exploration)?;
        }
        Ok(exploration)
    }

    fn try_seed(&self, seed: u64, shared: Option<&Model>) -> Result<Trial, Error> {
        let (scenario, own) = self.scenario.build(seed, shared)?;
        Trial::new(scenario, own.as_ref().or(shared).expect("one of them is there"), self.checks_determinism)
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
