//! `wavetank shrink`

use std::path::{Path, PathBuf};

use serde_json::json;
use wavetank_reports::exploration as report;

use super::scenario::ScenarioArgs;
use super::{Answer, Context};
use crate::Error;

#[derive(clap::Args)]
pub struct Args {
    /// Replace the scenario's seed. If it passes as it is, the faults that exploration draws for the seed are added
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Save the result here instead of printing it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub(super) fn run(args: Args, context: &Context) -> Result<Answer, Error> {
    let scenario = args.scenario.load(args.seed, context)?;
    let Some(finding) = scenario.shrink()? else {
        return context.answer(
            true,
            || format!("Seed {} breaks no check, so there is nothing to shrink.\n", scenario.seed),
            || json!({ "failures": [] }),
        );
    };
    let file = args.output.as_deref();
    file.map(|file| finding.save(file)).transpose()?;
    let text = finding.to_toml(file.unwrap_or(Path::new("shrunk.toml")));
    let json = || json!({ "failures": [report::finding_json(&finding, file)], "scenario": text });
    context.answer(false, || file.map_or(text.clone(), |file| report::finding_summary(&finding, file)), json)
}
