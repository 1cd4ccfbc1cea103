//! `wavetank plan`

use wavetank_reports::plan;

use super::context::{Answer, Context, Output, Status};
use super::scenario::ScenarioArgs;
use crate::Error;

#[derive(clap::Args)]
pub struct Args {
    /// Show what would restart if this task failed
    #[arg(long, value_name = "TASK", conflicts_with = "format")]
    fail: Option<String>,
    /// With --fail: a task whose blocking output is gone
    #[arg(long, value_name = "TASK", requires = "fail")]
    lost: Vec<String>,
    /// Write the graph for another tool
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    scenario: ScenarioArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Flink's JSON plan
    Flink,
    /// Graphviz
    Dot,
}

pub(super) fn run(args: Args, context: &Context) -> Result<Answer, Error> {
    let loaded = args.scenario.load(None, context)?;
    let scenario = loaded.drawn()?;
    let model = scenario.model()?;
    model.validate(&scenario)?;
    let task = |option: &str, name: &String| {
        model.task(name).map_err(|error| Error::new(format!("{option} {name}"), error.message))
    };
    let lost: Vec<_> = args.lost.iter().map(|name| task("--lost", name)).collect::<Result<_, _>>()?;
    let restart =
        args.fail.map(|name| task("--fail", &name)).transpose()?.map(|failed| model.restart_set(failed, &lost));
    let jobs = plan::jobs(&scenario, &model);
    let output = match (args.format, context.wants_json) {
        (Some(Format::Flink), _) => Output::Json(plan::flink(&jobs)),
        (Some(Format::Dot), true) => {
            return Err(Error::new("--format dot", "Graphviz's format is not JSON, so it cannot go with --json"));
        }
        (Some(Format::Dot), false) => Output::Text(plan::dot(&jobs)),
        (None, true) => Output::Json(plan::json(&jobs, restart.as_ref())?),
        (None, false) => Output::Text(plan::text(&jobs, restart.as_ref())),
    };
    Ok(Answer { output, status: Status::Passed })
}
