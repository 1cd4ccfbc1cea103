//! `wavetank shrink`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use wavetank_reports::exploration::{self as report, Saved};

use super::context::{Answer, Context, Status};
use super::scenario::ScenarioArgs;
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
    if let Some(file) = &args.output {
        args.scenario.inputs(&scenario).check_outputs([file])?;
    }
    let Some(finding) = scenario.shrink()? else {
        return context.answer(
            Status::Passed,
            || format!("Seed {} breaks no check, so there is nothing to shrink.\n", scenario.seed),
            || json!({ "failures": [] }),
        );
    };
    let finding = context.replayable(&finding);
    let text = finding.to_toml(args.output.as_deref().unwrap_or(Path::new("shrunk.toml")));
    let json = |file, story| json!({ "failures": [report::finding_json(&finding, file, story)], "scenario": text });
    if let Some(file) = args.output {
        finding.save(&file)?;
        let saved = Saved::new(&finding, file)?;
        return context.answer(
            Status::Failed,
            || report::finding_summary(&finding, &saved),
            || json(Some(&saved.file), saved.story.as_ref()),
        );
    }
    // Standard output is the scenario alone, so that it can be saved.
    let story = finding.chronicle()?.map(|traced| traced.story());
    if !context.wants_json
        && let Some(story) = &story
    {
        _ = writeln!(io::stderr(), "{story}");
    }
    context.answer(Status::Failed, || text.clone(), || json(None, story.as_ref()))
}
