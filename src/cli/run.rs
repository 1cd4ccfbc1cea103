//! `wavetank run`

use std::io;
use std::path::{Path, PathBuf};

use wavetank_reports::{output, run as report};
use wavetank_scenarios::write_whole;

use super::scenario::ScenarioArgs;
use super::{Answer, Context};
use crate::{Error, Model, Run, Scenario};

#[derive(clap::Args)]
pub struct Args {
    /// Replace the scenario's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Write the committed records as key<TAB>value lines to DIR/<job>/part-*
    #[arg(long, value_name = "DIR", verbatim_doc_comment)]
    output: Option<PathBuf>,
    /// Write every event as a line of JSON
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub(super) fn run(args: Args, context: &Context) -> Result<Answer, Error> {
    let loaded = args.scenario.load(args.seed, context)?;
    let scenario = loaded.drawn()?;
    let model = scenario.model()?;
    let run = match &args.history {
        Some(path) => run_with_history(&scenario, &model, path)?,
        None => model.run(&scenario, |_| {})?,
    };
    if let Some(folder) = &args.output {
        output::write(&run, &model, folder)?;
    }
    context.answer(run.passed(), || report::summary(&run, &scenario, &model), || report::json(&run, &model))
}

/// The history is written as it is produced, so its length costs no memory.
fn run_with_history(scenario: &Scenario, model: &Model, path: &Path) -> Result<Run, Error> {
    model.validate(scenario)?;
    write_whole(path, |file| {
        let mut written: io::Result<()> = Ok(());
        let run = model.run(scenario, |event| {
            if written.is_ok() {
                written = writeln!(file, "{}", event.to_json(&model.setup));
            }
        });
        written.map(|()| run)
    })?
}
