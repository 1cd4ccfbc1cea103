//! A sweep's folder: `experiment.json` says what is to be run, and `runs.jsonl` gains a line as each run ends. So a
//! sweep that is killed loses only the runs under way.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::design::Design;
use super::results::{Results, RunRecord};
use crate::describe::count;
use crate::error::Error;
use crate::file::write_whole;
use crate::shard::{self, Shard, ShardFolder};

pub(super) const MANIFEST: &str = "experiment.json";
const RUNS: &str = "runs.jsonl";

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub shard: Shard,
    #[serde(flatten)]
    pub design: Design,
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Manifest, Error> {
        let path = folder.join(MANIFEST);
        let manifest: Manifest = shard::read_manifest(&path)?;
        if !manifest.design.is_sound() {
            return Err(Error::new(path.display(), "is damaged"));
        }
        Ok(manifest)
    }
}

impl Results {
    /// The file that marks a folder as a sweep's.
    #[doc(hidden)]
    pub const FILE: &str = MANIFEST;

    /// Reads all runs that have ended, even of a sweep that was killed.
    pub fn read(folder: &Path) -> Result<Results, Error> {
        let Manifest { shard, design } = Manifest::read(folder)?;
        let path = folder.join(RUNS);
        let mut file = BufReader::new(File::open(&path).map_err(|error| Error::unreadable(&path, error))?);
        let (mut runs, mut line) = (Vec::new(), Vec::new());
        // A line without its end was being written when the sweep was killed.
        while file.read_until(b'\n', &mut line).map_err(|error| Error::unreadable(&path, error))? > 0
            && line.ends_with(b"\n")
        {
            let belongs = |run: &RunRecord| {
                run.values.len() == design.metrics.len()
                    && design.position_of(run.cell, run.seed).is_some_and(|position| shard.holds(position))
            };
            let damaged = || Error::new(path.display(), "this is not a run of the experiment").on_line(runs.len() + 1);
            runs.push(serde_json::from_slice(&line).ok().filter(belongs).ok_or_else(damaged)?);
            line.clear();
        }
        Ok(Results::new(design, shard, runs))
    }

    /// Joins the shards of one sweep. Each must be there once, and be complete.
    pub fn merge(folders: &[PathBuf]) -> Result<Results, Error> {
        let shards: Vec<Results> = folders.iter().map(|folder| Results::read(folder)).collect::<Result<_, _>>()?;
        let named = || folders.iter().zip(&shards);
        let parts: Vec<ShardFolder> = named()
            .map(|(folder, Results { design, shard, .. })| ShardFolder {
                folder,
                shard: *shard,
                fingerprint: &design.fingerprint,
                version: &design.version,
            })
            .collect();
        shard::check_whole(&parts)?;
        // The fingerprint leaves baselines out, so that a sweep can be resumed under another.
        let baselines = |results: &Results| results.design.cells.iter().map(|cell| cell.baseline).collect::<Vec<_>>();
        if let Some((folder, _)) = named().find(|(_, shard)| baselines(shard) != baselines(&shards[0])) {
            return Err(Error::new(folder.display(), format!("it has another baseline than {}", folders[0].display())));
        }
        if let Some((folder, shard)) = named().find(|(_, shard)| shard.missing() > 0) {
            return Err(Error::new(
                folder.display(),
                format!("it lacks {}; finish it with --resume", count(shard.missing(), "run")),
            ));
        }
        Ok(Results::new(
            shards[0].design.clone(),
            Shard::WHOLE,
            shards.into_iter().flat_map(|shard| shard.runs).collect(),
        ))
    }

    /// Refuses a folder in which new results would replace runs that are still needed.
    #[doc(hidden)]
    pub fn check_room(folder: &Path, design: &Design, shard: Shard) -> Result<(), Error> {
        let held = match read_if_present(folder)? {
            Some(results) if results.missing() > 0 && !results.runs.is_empty() => {
                format!("{} of an unfinished sweep; go on with --resume", count(results.runs.len(), "run"))
            }
            Some(results)
                if results.design.fingerprint == design.fingerprint
                    && ![shard, Shard::WHOLE].contains(&results.shard) =>
            {
                format!("shard {} of this sweep; choose another folder", results.shard)
            }
            _ => return Ok(()),
        };
        Err(Error::new(folder.display(), format!("it holds {held}, or remove it")))
    }

    /// Replaces the sweep that the folder holds, if that is finished.
    pub fn save(&self, folder: &Path) -> Result<(), Error> {
        Results::check_room(folder, &self.design, self.shard)?;
        // In this order, no kill leaves the runs of one sweep under the name of another.
        let manifest = folder.join(MANIFEST);
        write_whole(&folder.join(RUNS), |file| {
            write_runs(&self.runs, file)?;
            file.flush()?;
            if manifest.exists() {
                fs::remove_file(&manifest)?;
            }
            Ok(())
        })?;
        shard::write_manifest(&manifest, &Manifest { shard: self.shard, design: self.design.clone() })
    }
}

fn read_if_present(folder: &Path) -> Result<Option<Results>, Error> {
    if folder.join(MANIFEST).exists() { Results::read(folder).map(Some) } else { Ok(None) }
}

fn write_runs(runs: &[RunRecord], file: &mut dyn Write) -> std::io::Result<()> {
    runs.iter().try_for_each(|run| file.write_all(&line(run)))
}

fn line(run: &RunRecord) -> Vec<u8> {
    let mut line = serde_json::to_vec(run).expect("a run has a JSON form");
    line.push(b'\n');
    line
}

pub(super) struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Starts a sweep afresh in the folder. Also returns its results, which are empty.
    pub fn start(folder: &Path, design: &Design, shard: Shard) -> Result<(Journal, Results), Error> {
        let results = Results::new(design.clone(), shard, Vec::new());
        results.save(folder)?;
        Ok((Journal::append_to(folder)?, results))
    }

    /// Goes on with the sweep in the folder, and returns the runs that are there already.
    pub fn resume(folder: &Path, design: &Design, shard: Shard) -> Result<(Journal, Results), Error> {
        let Some(mut earlier) = read_if_present(folder)? else { return Journal::start(folder, design, shard) };
        if earlier.design.fingerprint != design.fingerprint || earlier.shard != shard {
            let message = "it cannot be resumed: the scenario, the settings, the seeds or the shard differ";
            return Err(Error::new(folder.display(), message));
        }
        if earlier.runs.is_empty() {
            return Journal::start(folder, design, shard);
        }
        let is_other_version = earlier.design.version != design.version;
        if is_other_version {
            for run in &mut earlier.runs {
                run.version.get_or_insert_with(|| earlier.design.version.clone());
            }
        }
        // Writing the runs again drops a last line that was cut off.
        write_whole(&folder.join(RUNS), |file| write_runs(&earlier.runs, file))?;
        // The manifest changes last, so that no kill leaves a run under the wrong version.
        if is_other_version {
            shard::write_manifest(&folder.join(MANIFEST), &Manifest { shard, design: design.clone() })?;
        }
        Ok((Journal::append_to(folder)?, Results::new(design.clone(), shard, earlier.runs)))
    }

    fn append_to(folder: &Path) -> Result<Journal, Error> {
        let path = folder.join(RUNS);
        let file = File::options().append(true).open(&path).map_err(|error| Error::unwritable(&path, error))?;
        Ok(Journal { path, file })
    }

    pub fn add(&mut self, run: &RunRecord) -> Result<(), Error> {
        self.file.write_all(&line(run)).map_err(|error| Error::unwritable(&self.path, error))
    }
}
