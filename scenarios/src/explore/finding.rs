//! A failure that a seed has shown, and the file that keeps it.

use std::path::Path;

use super::draw;
use crate::analysis::TracedRun;
use crate::check::Violation;
use crate::error::Error;
use crate::file::write_whole;
use crate::spec::Scenario;
use crate::spec::write::{comment, to_toml_in};

/// A broken check, with a scenario that breaks it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    pub seed: u64,
    /// The name of the check that broke, or `inconclusive`, or `determinism`.
    pub check: &'static str,
    pub message: String,
    /// A complete scenario that fails without any further draws or options.
    pub scenario: Scenario,
    /// The version of Wavetank that found it.
    pub version: String,
}

impl Finding {
    pub(crate) fn new(Violation { check, message, .. }: Violation, scenario: Scenario) -> Finding {
        Finding { seed: scenario.seed, check, message, scenario, version: env!("CARGO_PKG_VERSION").into() }
    }

    /// Runs the scenario again and keeps its history, for a story or a report. Returns `None` for a run that spent its
    /// event budget, whose history would be too long to keep.
    pub fn chronicle(&self) -> Result<Option<TracedRun>, Error> {
        if self.check == Violation::INCONCLUSIVE {
            return Ok(None);
        }
        TracedRun::record(draw::for_run(&self.scenario)?.into_owned()).map(Some)
    }

    /// Returns the text of the scenario as a file at `path`. Its opening comment gives the violation, the command that
    /// replays it, and the version that found it.
    pub fn to_toml(&self, path: &Path) -> String {
        let violation = comment(&format!("{}: {}", self.check, self.message));
        let command = self.replay_command(path).replace(char::is_control, " ");
        let version = comment(&format!("Found by wavetank {}", self.version));
        let scenario = to_toml_in(&self.scenario, path.parent().unwrap_or(Path::new("")));
        format!("{violation}# Replay: {command}\n{version}{scenario}")
    }

    /// Returns the shell command that shows the failure again, once it is saved at `path`.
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

    /// Saves the scenario at `path`. The folder is made if it does not exist.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        write_whole(path, |file| file.write_all(self.to_toml(path).as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::open;
    use crate::spec::{load, write};

    #[test]
    fn a_saved_failure_names_its_version_and_opens_with_or_without_it() {
        let scenario = open::bundled("task-retry").unwrap();
        let text = Finding::new(Violation::at_end("once", "twice"), scenario.clone()).to_toml(Path::new("0.toml"));
        let line = format!("# Found by wavetank {}\n", env!("CARGO_PKG_VERSION"));
        assert!(text.contains(&line), "{text}");
        for text in [text.replace(&line, ""), text] {
            assert_eq!(write::to_toml(&load::from_text("saved", &text).unwrap()), write::to_toml(&scenario));
        }
    }
}
