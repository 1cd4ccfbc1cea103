//! What a shard of an exploration leaves beside its saved failures, so that it can be merged with the others.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavetank_sim::stable_hash;

use super::{Exploration, Explore};
use crate::error::Error;
use crate::explore::finding::Finding;
use crate::shard::{self, Shard};
use crate::spec::format::FORMAT;
use crate::spec::registry::Registry;
use crate::spec::scenario::Scenario;

#[derive(Serialize, Deserialize)]
pub struct ExploredShard {
    format: u32,
    version: String,
    name: String,
    fingerprint: String,
    shard: Shard,
    totals: Exploration,
    /// The seed, the check and the message of each. Its scenario is `SEED.toml`.
    failures: Vec<(u64, String, String)>,
}

impl Explore {
    /// The failures must have been saved in the folder.
    #[doc(hidden)]
    pub fn save_shard(&self, exploration: &Exploration, folder: &Path) -> Result<(), Error> {
        let inputs = (self.scenario.portable()?.text, &self.seeds, self.keeps_going, self.checks_determinism);
        let failures = exploration.failures.iter().map(|it| (it.seed, it.check.into(), it.message.clone()));
        let record = ExploredShard {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            name: self.scenario.name().into(),
            fingerprint: format!("{:016x}", stable_hash(&inputs)),
            shard: self.shard,
            totals: exploration.clone(),
            failures: failures.collect(),
        };
        shard::write_manifest(&folder.join(ExploredShard::FILE), &record)
    }
}

impl ExploredShard {
    pub const FILE: &str = "exploration.json";

    /// Returns the name of what was explored, and all that the shards have seen.
    pub fn merge(folders: &[PathBuf], registry: &Registry) -> Result<(String, Exploration), Error> {
        let shards: Vec<ExploredShard> =
            folders.iter().map(|it| shard::read_manifest(&it.join(Self::FILE))).collect::<Result<_, _>>()?;
        shard::check_whole(
            folders.iter().zip(&shards).map(|(folder, it)| (&**folder, it.shard, &*it.fingerprint, &*it.version)),
        )?;
        let (name, mut whole) = (shards[0].name.clone(), Exploration::default());
        for (folder, ExploredShard { totals, failures, .. }) in folders.iter().zip(shards) {
            whole.add(totals);
            for (seed, check, message) in failures {
                let scenario = Scenario::load(folder.join(format!("{seed}.toml")))?.with_registry(registry);
                // Checks have static names, and a merge reads a few once.
                whole.failures.push(Finding { seed, check: check.leak(), message, scenario });
            }
        }
        whole.failures.sort_by_key(|finding| finding.seed);
        Ok((name, whole))
    }
}

impl Exploration {
    fn add(&mut self, other: Exploration) {
        fn add_counts<K: Ord>(counts: &mut BTreeMap<K, u64>, more: BTreeMap<K, u64>) {
            more.into_iter().for_each(|(key, count)| *counts.entry(key).or_default() += count);
        }
        self.runs += other.runs;
        self.faults_planned += other.faults_planned;
        self.faults_fired += other.faults_fired;
        self.jobs += other.jobs;
        self.jobs_succeeded += other.jobs_succeeded;
        add_counts(&mut self.kinds_fired, other.kinds_fired);
        add_counts(&mut self.probes, other.probes);
    }
}
