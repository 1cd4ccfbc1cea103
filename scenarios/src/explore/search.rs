//! Goes through a range of seeds on many threads.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use wavetank_engine::Probe;

use super::draw;
use super::exploration::Exploration;
use super::faults::add_faults;
use super::finding::Finding;
use super::shrink::shrink;
use super::trial::Trial;
use crate::compile::{Model, compile, compile_for_all_seeds};
use crate::error::Error;
use crate::shard::Shard;
use crate::spec::{Registry, Scenario};
use crate::threads;

/// Seeds are run in batches that grow to this size. A batch is counted in order, so threads change nothing.
const LARGEST_BATCH: u64 = 512;

/// A search for seeds that break a check.
#[derive(Clone)]
pub struct Explore {
    pub(super) scenario: Scenario,
    pub(super) seeds: Range<u64>,
    pub(super) shard: Shard,
    pub(super) threads: usize,
    pub(super) keeps_going: bool,
    pub(super) checks_determinism: bool,
    pub(super) stop: Arc<AtomicBool>,
    pub(super) regressions: Option<PathBuf>,
    pub(super) required_probes: Vec<String>,
}

impl Explore {
    /// Prepares to try the seeds 0 to 999, on all cores, up to the first failure.
    pub fn new(scenario: Scenario) -> Explore {
        Explore {
            scenario,
            seeds: 0..1000,
            shard: Shard::WHOLE,
            threads: 0,
            keeps_going: false,
            checks_determinism: false,
            stop: Arc::default(),
            regressions: None,
            required_probes: Vec::new(),
        }
    }

    /// Adds your own parts and checks.
    pub fn registry(mut self, registry: Registry) -> Explore {
        self.scenario.registry = self.scenario.registry.merge(&registry);
        self
    }

    /// Sets the seeds to try.
    pub fn seeds(self, seeds: Range<u64>) -> Explore {
        Explore { seeds, ..self }
    }

    /// Takes only this shard's part of the seeds.
    pub fn shard(self, shard: Shard) -> Explore {
        Explore { shard, ..self }
    }

    /// Sets how many runs are made at once. With 0 there is one for each core.
    pub fn threads(self, threads: usize) -> Explore {
        Explore { threads, ..self }
    }

    /// Goes on after the first failure.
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

    /// Runs the seeds, and shrinks those that fail.
    pub fn run(&self) -> Result<Exploration, Error> {
        self.run_with(|_| Ok(()))
    }

    /// Calls `on_progress` with all that has been seen so far, after each batch of seeds.
    pub fn run_with(
        &self,
        mut on_progress: impl FnMut(&Exploration) -> Result<(), Error>,
    ) -> Result<Exploration, Error> {
        let pool = threads::pool(self.threads)?;
        let model = compile_for_all_seeds(&self.scenario)?;
        let mut exploration = Exploration {
            probes: Probe::BUILT_IN.iter().map(|probe| (probe.0.to_string(), 0)).collect(),
            ..Exploration::default()
        };
        let mut next = self.seeds.start;
        let mut size = 4;
        while next < self.seeds.end && !self.is_stopped() && (self.keeps_going || exploration.failures.is_empty()) {
            let batch = next..self.seeds.end.min(next.saturating_add(size * self.shard.count()));
            next = batch.end;
            size = LARGEST_BATCH.min(size * 2);
            let is_due = |seed: &u64| self.shard.holds(seed - self.seeds.start) && !self.is_stopped();
            let try_seed = |seed| self.try_seed(seed, model.as_ref());
            let trials: Vec<_> = pool.install(|| batch.into_par_iter().filter(is_due).map(try_seed).collect());
            let mut findings = Vec::new();
            for trial in trials {
                findings.extend(trial?.add_to(&mut exploration));
                if !self.keeps_going && !findings.is_empty() {
                    break;
                }
            }
            let shrunk: Vec<Finding> =
                pool.install(|| findings.into_par_iter().map(|finding| shrink(finding, &self.stop)).collect());
            exploration.failures.extend(shrunk);
            on_progress(&exploration)?;
        }
        Ok(exploration)
    }

    fn try_seed(&self, seed: u64, shared: Option<&Model>) -> Result<Trial, Error> {
        let mut scenario = draw::without_faults(&self.scenario, seed)?;
        let model = match shared {
            Some(model) => model,
            None => &compile(&scenario)?,
        };
        add_faults(&mut scenario, &self.scenario.explore, model)?;
        if self.checks_determinism { Trial::run_twice(scenario, model) } else { Trial::run_once(scenario, model) }
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
