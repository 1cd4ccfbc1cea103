//! Spark event logs and Flink plans as scenarios.

mod compare;
mod flink;
mod spark;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub use compare::{Comparison, Figures};
pub use spark::{RecordedJob, Recording};

use crate::error::Error;
use crate::spec::load::{self, Overrides};
use crate::spec::provenance::{Notes, Origin};
use crate::spec::scenario::Scenario;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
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
    /// Tells the format from the contents.
    pub fn read(path: impl AsRef<Path>) -> Result<Import, Error> {
        let path = path.as_ref();
        if path.is_dir() {
            return spark::import_folder(path);
        }
        let mut file =
            BufReader::with_capacity(HEAD, File::open(path).map_err(|error| Error::unreadable(path, error))?);
        let head = file.fill_buf().map_err(|error| Error::unreadable(path, error))?;
        if opens_json(head) && flink::is_plan(head) {
            flink::import(path, file)
        } else {
            spark::import_file(path, file)
        }
    }

    fn new(path: &Path, source: String, mut scenario: Scenario, notes: Notes, recording: Option<Recording>) -> Import {
        scenario.origin = Origin::imported(path, notes);
        Import { source, recording, scenario }
    }

    /// The same scenario as the text of [`to_toml`](Self::to_toml) would give with these changes.
    pub fn scenario(&self, overrides: &Overrides) -> Result<Scenario, Error> {
        load::with_overrides(self.scenario.to_table(), self.scenario.origin.clone(), overrides)
    }

    pub fn notes(&self) -> &Notes {
        self.scenario.notes()
    }

    /// A scenario file that opens with the notes.
    pub fn to_toml(&self) -> String {
        let Notes { warnings, assumptions } = self.notes();
        let notes = warnings.iter().map(|warning| format!("Warning: {warning}")).chain(assumptions.iter().cloned());
        let heading: String = [format!("Imported from {}.", self.source)]
            .into_iter()
            .chain(notes)
            .map(|note| load::comment(&note))
            .collect();
        heading + &self.scenario.to_toml()
    }
}

/// Whether this is a log or a plan, and so no TOML. A pipe is not looked at, since that would use its start up.
pub(crate) fn recognises(path: &Path) -> bool {
    let mut head = Vec::new();
    let has_head =
        path.is_file() && File::open(path).and_then(|file| file.take(HEAD as u64).read_to_end(&mut head)).is_ok();
    path.is_dir() || (has_head && (opens_json(&head) || spark::is_packed(&head)))
}

fn opens_json(head: &[u8]) -> bool {
    without_mark(head).trim_ascii_start().starts_with(b"{")
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)
}

/// The cause alone. Serde adds a position, and may quote a value, which could be a secret.
fn json_problem(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    match cause.rsplit_once(", expected ") {
        Some((_, wanted)) if cause.starts_with("invalid") => format!("a value is not what it should be: {wanted}"),
        _ => cause.into(),
    }
}
