//! A failure that a seed has shown, and the file that keeps it.

use std::path::{Path, PathBuf};

use super::cause::Cause;
use super::draw;
use super::replay::Replayer;
use crate::analysis::TracedRun;
use crate::check::Violation;
use crate::error::Error;
use crate::file::{read_text, write_new, write_whole};
use crate::spec::Scenario;
use crate::spec::write::{comment, to_toml_in};

/// A broken check, with a scenario that breaks it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The seed at which exploration found it. That may differ from the seed of its scenario.
    pub seed: u64,
    /// The name of the check that broke, or `inconclusive`, or `determinism`.
    pub check: &'static str,
    pub message: String,
    /// A complete scenario that fails without any further draws or options.
    pub scenario: Scenario,
    /// The version of Wavetank that found it.
    pub version: String,
    pub(super) replayer: Replayer,
}

impl Finding {
    /// Where findings are saved unless a folder is named.
    #[doc(hidden)]
    pub const DEFAULT_FOLDER: &str = "wavetank-failures";

    pub(crate) fn new(Violation { check, message, .. }: Violation, scenario: Scenario) -> Finding {
        let version = env!("CARGO_PKG_VERSION").into();
        Finding { seed: scenario.seed, check, message, scenario, version, replayer: Replayer::default() }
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
        self.replayer.command(self.check, self.scenario.seed, path)
    }

    /// Names what can run the scenario, if `wavetank` does not know its parts.
    #[doc(hidden)]
    pub fn replayed_by(self, replayer: Replayer) -> Finding {
        Finding { replayer, ..self }
    }

    /// Returns what kind of thing went wrong.
    #[doc(hidden)]
    pub fn cause(&self) -> Cause {
        Cause::new(self.check, &self.message, &self.scenario)
    }

    /// Saves the scenario as `NAME.toml` in the folder, and returns its path. No file is written over: if that name is
    /// taken, by a scenario or by its page `NAME.html`, it tries `NAME-2.toml` and so on. A file that already holds this
    /// very finding is used as it is.
    pub fn save_in(&self, folder: &Path, name: &str) -> Result<PathBuf, Error> {
        let mut path = folder.join(format!("{name}.toml"));
        let mut number = 1;
        loop {
            let text = self.to_toml(&path);
            if read_text(&path, text.len() as u64).is_ok_and(|saved| saved == text)
                || (!path.with_extension("html").exists() && write_new(&path, text.as_bytes())?)
            {
                return Ok(path);
            }
            number += 1;
            path = folder.join(format!("{name}-{number}.toml"));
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
