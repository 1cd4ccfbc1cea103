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

/// Written `2/3`, counting from 1. Runs are dealt to the shards in turn.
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

    /// Whether it has the run at this position.
    #[doc(hidden)]
    pub fn holds(self, position: u64) -> bool {
        position % self.count() + 1 == u64::from(self.number)
    }

    /// How many of so many runs it has.
    #[doc(hidden)]
    pub fn share_of(self, runs: u64) -> u64 {
        runs / self.count() + u64::from(u64::from(self.number) <= runs % self.count())
    }

    /// A folder that no other shard would choose.
    #[doc(hidden)]
    pub fn folder(self, name: &str) -> PathBuf {
        if self == Shard::WHOLE { name.into() } else { format!("{name}-{}-of-{}", self.number, self.of) }.into()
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

/// Refuses anything but each shard of one piece of work once. Each comes with its folder, its fingerprint and its version.
pub(crate) fn check_whole<'a>(shards: impl Iterator<Item = (&'a Path, Shard, &'a str, &'a str)>) -> Result<(), Error> {
    let (mut seen, mut first) = (BTreeMap::new(), None);
    for (folder, shard, fingerprint, version) in shards {
        let &mut (model, Shard { of, .. }, wanted, wanted_version) =
            first.get_or_insert((folder, shard, fingerprint, version));
        let problem = match seen.insert(shard.number, folder) {
            _ if version != wanted_version => {
                format!("it is from version {version}, and {} from {wanted_version}", model.display())
            }
            _ if fingerprint != wanted => {
                format!("it is from different inputs than {}: scenario, settings or seeds", model.display())
            }
            _ if shard.of != of => format!("it is shard {shard}, but {} is one of {of}", model.display()),
            Some(twin) => format!("shard {shard} is given twice, here and in {}", twin.display()),
            None => continue,
        };
        return Err(Error::new(folder.display(), problem));
    }
    let (folder, Shard { of, .. }, ..) = first.ok_or_else(|| Error::new("merge", "there are no shards to join"))?;
    let missing: Vec<Shard> =
        (1..=of).filter(|number| !seen.contains_key(number)).map(|number| Shard { number, of }).collect();
    match missing[..] {
        [] => Ok(()),
        _ => Err(Error::new(
            folder.display(),
            format!("it cannot be merged, since shard {} is missing", some_of(missing)),
        )),
    }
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
        serde_json::to_writer_pretty(&mut *file, manifest).map_err(Into::into).and_then(|()| writeln!(file))
    })
}
