//! What a shard of an exploration leaves beside its saved failures, so that it can be merged with the others.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavetank_engine::Safeguard;
use wavetank_sim::stable_hash;

use super::exploration::Exploration;
use super::finding::Finding;
use super::replay::Replayer;
use super::search::Explore;
use crate::error::Error;
use crate::shard::{Shard, ShardFolder};
use crate::spec::Registry;
use crate::spec::format::FORMAT;
use crate::spec::write::Portable;
use crate::{open, shard};

/// What an exploration was asked to search. Shards of release 0.1.0 have only the name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    pub name: String,
    pub seeds: Option<Range<u64>>,
    /// The safeguards that were off.
    pub without: Option<Vec<Safeguard>>,
}

#[derive(Serialize, Deserialize)]
pub struct ExploredShard {
    format: u32,
    version: String,
    #[serde(flatten)]
    search: Search,
    fingerprint: String,
    shard: Shard,
    totals: Exploration,
    /// The seed, the check and the message of each failure.
    failures: Vec<(u64, String, String)>,
    /// The name of each failure's file. In release 0.1.0 it was always `SEED.toml`.
    #[serde(default)]
    files: Vec<PathBuf>,
}

impl Explore {
    #[doc(hidden)]
    pub fn search(&self) -> Search {
        let without = self.scenario.engine.without.clone();
        Search { name: self.scenario.name().into(), seeds: Some(self.seeds.clone()), without: Some(without) }
    }

    /// Writes the shard's totals. Its failures must have been saved in the folder already, as `files`.
    #[doc(hidden)]
    pub fn save_shard(&self, exploration: &Exploration, files: &[&Path], folder: &Path) -> Result<(), Error> {
        let inputs = (
            Portable::new(&self.scenario)?.text,
            &self.seeds,
            self.keeps_going,
            self.checks_determinism,
            self.is_guided,
        );
        let failures =
            exploration.failures.iter().map(|finding| (finding.seed, finding.check.into(), finding.message.clone()));
        let record = ExploredShard {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            search: self.search(),
            fingerprint: format!("{:016x}", stable_hash(&inputs)),
            shard: self.shard,
            totals: exploration.clone(),
            failures: failures.collect(),
            files: files.iter().filter_map(|file| file.file_name()).map(PathBuf::from).collect(),
        };
        shard::write_manifest(&folder.join(ExploredShard::FILE), &record)
    }
}

impl ExploredShard {
    pub const FILE: &str = "exploration.json";

    /// Returns what was searched, and all that the shards have seen.
    pub fn merge(folders: &[PathBuf], registry: &Registry) -> Result<(Search, Exploration), Error> {
        let shards: Vec<ExploredShard> =
            folders.iter().map(|folder| shard::read_manifest(&folder.join(Self::FILE))).collect::<Result<_, _>>()?;
        let parts: Vec<ShardFolder> =
            folders.iter().zip(&shards).map(|(folder, saved)| saved.in_folder(folder)).collect();
        shard::check_whole(&parts)?;
        let search = shards[0].search.clone();
        let mut whole = Exploration::default();
        for (folder, ExploredShard { totals, failures, files, version, .. }) in folders.iter().zip(shards) {
            whole.add(totals);
            for (index, (seed, check, message)) in failures.into_iter().enumerate() {
                let file = files.get(index).cloned().unwrap_or_else(|| format!("{seed}.toml").into());
                let scenario = open::unchanged(&folder.join(file))?.with_registry(registry);
                // A finding needs a static name for its check. A merge reads only a few, so leaking them is harmless.
                whole.failures.push(Finding {
                    seed,
                    check: check.leak(),
                    message,
                    scenario,
                    version: version.clone(),
                    replayer: Replayer::default(),
                });
            }
        }
        whole.failures.sort_by_key(|finding| finding.seed);
        Ok((search, whole))
    }

    fn in_folder<'a>(&'a self, folder: &'a Path) -> ShardFolder<'a> {
        ShardFolder { folder, shard: self.shard, fingerprint: &self.fingerprint, version: &self.version }
    }
}
