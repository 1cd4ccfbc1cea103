//! The command that replays a saved failure. It must start a program that knows the scenario's parts.

use std::cell::Cell;
use std::path::Path;
use std::{env, thread};

use crate::check::Violation;

/// The file that [`Explore::assert`](crate::Explore::assert) replays instead of exploring.
pub(super) const FILE_VARIABLE: &str = "WAVETANK_REPLAY";
/// Which of a test's calls of `assert` replays it, counting from 1.
pub(super) const CALL_VARIABLE: &str = "WAVETANK_REPLAY_CALL";

/// What can run a finding's scenario.
#[derive(Clone, Debug)]
pub enum Replayer {
    /// A program with Wavetank's command line, as it is typed.
    CommandLine(String),
    /// A command that comes to this call of `Explore::assert`.
    Assert { command: Vec<String>, call: u32 },
}

impl Default for Replayer {
    fn default() -> Replayer {
        Replayer::CommandLine("wavetank".into())
    }
}

/// Counts a call of `Explore::assert`, and returns its number. Each test has a thread of its own.
pub(super) fn count_call() -> u32 {
    thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
    CALLS.set(CALLS.get() + 1);
    CALLS.get()
}

impl Replayer {
    /// The test that is running, which gives its name to its thread, or else the program with its arguments.
    pub(super) fn of_assert(call: u32) -> Replayer {
        let command = match (env::var("CARGO_PKG_NAME"), thread::current().name()) {
            (Ok(package), Some(test)) if test != "main" => {
                ["cargo", "test", "-p", &package, "--tests", "--examples", "--", "--include-ignored", "--exact", test]
                    .map(String::from)
                    .into()
            }
            _ => env::args_os().map(|word| word.to_string_lossy().into()).collect(),
        };
        Replayer::Assert { command, call }
    }

    /// `check` is the one that broke, and `seed` that of the scenario at `path`.
    pub(super) fn command(&self, check: &str, seed: u64, path: &Path) -> String {
        let file = quote(&path.to_string_lossy());
        match self {
            Replayer::CommandLine(program) if check == Violation::DETERMINISM => {
                let options = format!("--set explore.max_faults=0 --seeds {seed}..{}", seed.saturating_add(1));
                format!("{} explore {file} --check-determinism {options}", quote(program))
            }
            Replayer::CommandLine(program) => format!("{} run {file}", quote(program)),
            Replayer::Assert { command, call } => {
                let mut words = vec![format!("{FILE_VARIABLE}={file}")];
                if *call > 1 {
                    words.push(format!("{CALL_VARIABLE}={call}"));
                }
                words.extend(command.iter().map(|word| quote(word)));
                words.join(" ")
            }
        }
    }
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).map(String::from).unwrap_or_default()
}
