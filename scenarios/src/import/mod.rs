//! Reads Spark event logs and Flink plans as scenarios.

mod compare;
mod flink;
mod json;
mod recording;
mod spark;
mod translation;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use json::opens_json;
use translation::Translation;

use crate::error::Error;
use crate::spec::write::{self, comment};
use crate::spec::{Notes, Overrides, Provenance, Scenario, load};

pub use compare::{Comparison, Figures};
pub use recording::{RecordedJob, Recording};

/// How much of a file is looked at to tell what it is.
const HEAD: usize = 1 << 16;

/// A log or a plan that has been read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// What it was, such as `a Spark 3.5.1 event log`.
    pub source: String,
    /// What happened when it was recorded. A plan has no such thing.
    pub recording: Option<Recording>,
    scenario: Scenario,
}

impl Import {
    /// Reads a log or a plan. The format is told from the contents.
    pub fn read(path: impl AsRef<Path>) -> Result<Import, Error> {
        let path = path.as_ref();
        let Translation { source, mut scenario, notes, recording } = translate(path)?;
        scenario.provenance = Provenance::imported(path, notes);
        Ok(Import { source, recording, scenario })
    }

    /// Runs the replay, and the what-if if there is one, and sets them beside the recording. `what_if` must be a
    /// [scenario](Self::scenario) of this import. The other runs take its seed and its price.
    pub fn compare(&self, what_if: Option<&Scenario>) -> Result<Comparison, Error> {
        let recording = self.recording.as_ref().ok_or_else(|| {
            Error::new(self.scenario.name(), "a plan records no run, so there is nothing to compare with; use `run`")
        })?;
        compare::compare(recording, self.scenario(&Overrides::default())?, what_if)
    }

    /// Returns the scenario that the text of [`to_toml`](Self::to_toml) would give with these overrides.
    pub fn scenario(&self, overrides: &Overrides) -> Result<Scenario, Error> {
        load::with_overrides(write::to_table(&self.scenario), self.scenario.provenance.clone(), overrides)
    }

    pub fn notes(&self) -> &Notes {
        self.scenario.notes()
    }

    /// Returns the text of a scenario file that opens with the notes.
    pub fn to_toml(&self) -> String {
        let Notes { warnings, assumptions } = self.notes();
        let mut text = comment(&format!("Imported from {}.", self.source));
        for warning in warnings {
            text += &comment(&format!("Warning: {warning}"));
        }
        for assumption in assumptions {
            text += &comment(assumption);
        }
        text + &write::to_toml(&self.scenario)
    }
}

fn translate(path: &Path) -> Result<Translation, Error> {
    if path.is_dir() {
        return spark::import_folder(path);
    }
    let mut file = BufReader::with_capacity(HEAD, File::open(path).map_err(|error| Error::unreadable(path, error))?);
    let head = file.fill_buf().map_err(|error| Error::unreadable(path, error))?;
    if opens_json(head) && flink::is_plan(head) { flink::import(path, file) } else { spark::import_file(path, file) }
}

/// Returns whether the path is a log or a plan, and so not TOML. A pipe is not looked at, since that would use up its
/// first bytes.
pub(crate) fn recognises(path: &Path) -> bool {
    let mut head = Vec::new();
    let has_head =
        path.is_file() && File::open(path).and_then(|file| file.take(HEAD as u64).read_to_end(&mut head)).is_ok();
    path.is_dir() || (has_head && (opens_json(&head) || spark::is_packed(&head)))
}
