//! A failure that a seed has shown, and the file that keeps it.

use std::path::Path;

use crate::analysis::traced_run::Chronicle;
use crate::error::Error;
use crate::file::write_whole;
use crate::run::Violation;
use crate::spec::load::comment;
use crate::spec::scenario::Scenario;

/// A broken check, with a scenario that breaks it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    pub seed: u64,
    /// The name of the check that broke, or `inconclusive`, or `determinism`.
    pub check: &'static str,
    pub message: String,
    /// It fails by itself.
    pub scenario: Scenario,
}

impl Finding {
    pub(crate) fn new(Violation { check, message, .. }: Violation, scenario: Scenario) -> Finding {
        Finding { seed: scenario.seed, check, message, scenario }
    }

    /// Runs it again, for its story or its report. A run that spent its budget would be too long to keep.
    pub fn chronicle(&self) -> Result<Option<Chronicle>, Error> {
        (self.check != Violation::INCONCLUSIVE).then(|| self.scenario.chronicle()).transpose()
    }

    /// The scenario as a file at `path`. It opens with the violation and the command that replays it.
    pub fn to_toml(&self, path: &Path) -> String {
        format!(
            "{}# Replay: {}\n{}",
            comment(&format!("{}: {}", self.check, self.message)),
            self.replay_command(path).replace(char::is_control, " "),
            self.scenario.to_toml_in(path.parent().unwrap_or(Path::new("")))
        )
    }

    pub fn replay_command(&self, path: &Path) -> String {
        let file = shlex::try_quote(&path.to_string_lossy()).map(String::from).unwrap_or_default();
        match self.check {
            Violation::DETERMINISM => format!(
                "wavetank explore {file} --check-determinism --set explore.max_faults=0 --seeds {}..{}",
                self.seed,
                self.seed + 1
            ),
            _ => format!("wavetank run {file}"),
        }
    }

    /// Makes the folder if need be.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        write_whole(path, |file| file.write_all(self.to_toml(path).as_bytes()))
    }
}
