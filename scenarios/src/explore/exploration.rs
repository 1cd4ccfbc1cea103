//! The totals and the findings of an exploration.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use crate::spec::format::FaultKind;

/// What an exploration has seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exploration {
    /// How many seeds were tried. The counts of faults and jobs are of these seeds' own scenarios.
    pub runs: u64,
    /// How many further runs were mutations of scenarios that had reached something new.
    #[serde(default)]
    pub mutations: u64,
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

impl Exploration {
    /// Adds the totals of another shard.
    pub(super) fn add(&mut self, other: Exploration) {
        fn add_counts<K: Ord>(counts: &mut BTreeMap<K, u64>, more: BTreeMap<K, u64>) {
            for (key, count) in more {
                *counts.entry(key).or_default() += count;
            }
        }
        self.runs += other.runs;
        self.mutations += other.mutations;
        self.faults_planned += other.faults_planned;
        self.faults_fired += other.faults_fired;
        self.jobs += other.jobs;
        self.jobs_succeeded += other.jobs_succeeded;
        add_counts(&mut self.kinds_fired, other.kinds_fired);
        add_counts(&mut self.probes, other.probes);
    }
}
