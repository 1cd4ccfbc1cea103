//! What a shard of an exploration leaves beside its saved failures, so that it can be merged with the others.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavetank_sim::stable_hash;

use super::exploration::Exploration;
use super::finding::Finding;
use super::search::Explore;
use crate::error::Error;
use crate::shard::{Shard, ShardFolder};
use crate::spec::Registry;
use crate::spec::format::FORMAT;
use crate::spec::write::Portable;
use crate::{open, shard};

#[derive(Serialize, Deserialize)]
pub struct ExploredShard {
    format: u32,
    version: String,
    name: String,
    fingerprint: String,
    shard: Shard,
    totals: Exploration,
    /// The seed, the check and the message of each failure. Its scenario is in `SEED.toml`.
    failures: Vec<(u64, String, String)>,
}

impl Explore {
    /// Writes the shard's totals. Its failures must have been saved in the folder already.
    #[doc(hidden)]
    pub fn save_shard(&self, exploration: &Exploration, folder: &Path) -> Result<(), Error> {
        let inputs = (Portable::new(&self.scenario)?.text, &self.seeds, self.keeps_going, self.checks_determinism);
        let failures =
            exploration.failures.iter().map(|finding| (finding.seed, finding.check.into(), finding.message.clone()));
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
            folders.iter().map(|folder| shard::read_manifest(&folder.join(Self::FILE))).collect::<Result<_, _>>()?;
        let parts: Vec<ShardFolder> =
            folders.iter().zip(&shards).map(|(folder, saved)| saved.in_folder(folder)).collect();
        shard::check_whole(&parts)?;
        let name = shards[0].name.clone();
        let mut whole = Exploration::default();
        for (folder, ExploredShard { totals, failures, version, .. }) in folders.iter().zip(shards) {
            whole.add(totals);
            for (seed, check, message) in failures {
                let scenario = open::unchanged(&folder.join(format!("{seed}.toml")))?.with_registry(registry);
                // A finding needs a static name for its check. A merge reads only a few, so leaking them is harmless.
                whole.failures.push(Finding { seed, check: check.leak(), message, scenario, version: version.clone() });
            }
        }
        whole.failures.sort_by_key(|finding| finding.seed);
        Ok((name, whole))
    }

    fn in_folder<'a>(&'a self, folder: &'a Path) -> ShardFolder<'a> {
        ShardFolder { folder, shard: self.shard, fingerprint: &self.fingerprint, version: &self.version }
    }
}
