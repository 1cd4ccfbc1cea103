//! One of several parts of a sweep or an exploration, and what it takes to join them again.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use wavetank_sim::serde_as_text;

use crate::describe::some_of;
use crate::error::Error;
use crate::file::read_text;
use crate::spec::format::check_version;

const MOST_SHARDS: u32 = 10_000;
const LARGEST_MANIFEST: u64 = 1 << 30;

/// One part of a sweep or an exploration. It is written `2/3`, counting from 1. Runs are dealt to the shards in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u32,
    of: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { number: 1, of: 1 };

    pub fn count(self) -> u64 {
        self.of.into()
    }

    /// Returns whether the run at this position belongs to the shard.
    #[doc(hidden)]
    pub fn holds(self, position: u64) -> bool {
        position % self.count() + 1 == u64::from(self.number)
    }

    /// Returns how many of `runs` runs belong to the shard.
    #[doc(hidden)]
    pub fn share_of(self, runs: u64) -> u64 {
        runs / self.count() + u64::from(u64::from(self.number) <= runs % self.count())
    }

    /// Names a folder that no other shard would choose.
    #[doc(hidden)]
    pub fn folder(self, name: &str) -> PathBuf {
        if self == Shard::WHOLE {
            return name.into();
        }
        format!("{name}-{}-of-{}", self.number, self.of).into()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        match text.split_once('/').map(|(number, of)| (number.trim().parse(), of.trim().parse())) {
            Some((Ok(number), Ok(of))) if 1 <= number && number <= of && of <= MOST_SHARDS => Ok(Shard { number, of }),
            _ => Err(format!("`{text}` is not a shard such as 2/3; they count from 1, up to {MOST_SHARDS}")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

serde_as_text!(Shard, "a shard such as \"2/3\"");

/// What a folder of results says about the work that it is a part of.
pub(crate) struct ShardFolder<'a> {
    pub folder: &'a Path,
    pub shard: Shard,
    /// A hash of the scenario, the settings and the seeds.
    pub fingerprint: &'a str,
    /// The version of Wavetank that wrote the folder.
    pub version: &'a str,
}

/// Checks that the folders hold every shard of one piece of work exactly once.
pub(crate) fn check_whole(shards: &[ShardFolder]) -> Result<(), Error> {
    let first = shards.first().ok_or_else(|| Error::new("merge", "there are no shards to join"))?;
    let of = first.shard.of;
    let mut seen = BTreeMap::new();
    for &ShardFolder { folder, shard, fingerprint, version } in shards {
        let problem = if version != first.version {
            format!("it is from version {version}, and {} from {}", first.folder.display(), first.version)
        } else if fingerprint != first.fingerprint {
            format!("it is from different inputs than {}: scenario, settings or seeds", first.folder.display())
        } else if shard.of != of {
            format!("it is shard {shard}, but {} is one of {of}", first.folder.display())
        } else if let Some(earlier) = seen.insert(shard.number, folder) {
            format!("shard {shard} is given twice, here and in {}", earlier.display())
        } else {
            continue;
        };
        return Err(Error::new(folder.display(), problem));
    }
    let missing: Vec<Shard> =
        (1..=of).filter(|number| !seen.contains_key(number)).map(|number| Shard { number, of }).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!("it cannot be merged, since shard {} is missing", some_of(missing));
    Err(Error::new(first.folder.display(), message))
}

/// Reads a JSON file that says what a folder of results holds.
pub(crate) fn read_manifest<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: i64,
    }
    let text = read_text(path, LARGEST_MANIFEST)?;
    let damaged = |error| Error::new(path.display(), format!("is damaged: {error}"));
    let Versioned { format } = serde_json::from_str(&text).map_err(damaged)?;
    check_version(format).map_err(|message| Error::new(path.display(), message))?;
    serde_json::from_str(&text).map_err(damaged)
}

pub(crate) fn write_manifest(path: &Path, manifest: &impl serde::Serialize) -> Result<(), Error> {
    crate::file::write_whole(path, |file| {
        serde_json::to_writer_pretty(&mut *file, manifest)?;
        writeln!(file)
    })
}
