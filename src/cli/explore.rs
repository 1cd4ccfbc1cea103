//! `wavetank explore`

use std::ops::Range;
use std::path::{Path, PathBuf};

use wavetank_reports::exploration::{self as report, Saved};
use wavetank_scenarios::{ExploredShard, parse_seeds, write_whole};

use super::context::{Answer, Context, Status};
use super::parallel::{Parallel, progress_bar, stop_flag};
use super::scenario::ScenarioArgs;
use super::spark::Bundle;
use crate::{Error, Exploration, Explore, Finding, Shard, Time};

#[derive(clap::Args)]
pub struct Args {
    /// The seeds to try, without B [default: 0..1000, or no end with --time]
    #[arg(long, value_name = "A..B", value_parser = parse_seeds)]
    seeds: Option<Range<u64>>,
    /// Stop after this much real time, such as 60s
    #[arg(long)]
    time: Option<Time>,
    /// Go on after the first failure
    #[arg(long)]
    keep_going: bool,
    /// Run each seed twice, and report the first event that differs
    #[arg(long)]
    check_determinism: bool,
    /// Where shrunk failures are saved [default: wavetank-failures]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write a page with the findings by cause, and a run report beside each saved failure
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    parallel: Parallel,
}

pub(super) fn run(args: Args, context: &Context) -> Result<Answer, Error> {
    let seeds = args.seeds.unwrap_or(0..if args.time.is_some() { u64::MAX } else { 1000 });
    let scenario = args.scenario.load(None, context)?;
    let shard = args.parallel.shard.unwrap_or(Shard::WHOLE);
    if let Some(file) = &args.report {
        args.scenario.inputs(&scenario).check_outputs([file])?;
    }
    let name = scenario.name().to_string();
    let out = args.out.unwrap_or_else(|| shard.folder("wavetank-failures"));
    let mut writer = FindingWriter::new(&out, args.report.as_deref());
    if let Some(master) = &args.parallel.spark {
        // Bad input is refused here, before Spark is started.
        scenario.explored(seeds.start)?;
        let bundle = Bundle::new(&out)?;
        scenario.pack(&bundle.folder.join("scenario.toml"))?;
        let mut arguments = vec!["explore".into(), "scenario.toml".into(), format!("--seeds={seeds:?}")];
        if let Some(time) = args.time {
            arguments.push(format!("--time={time}"));
        }
        if args.keep_going {
            arguments.push("--keep-going".into());
        }
        if args.check_determinism {
            arguments.push("--check-determinism".into());
        }
        let (_, exploration) = ExploredShard::merge(&bundle.submit(master, &arguments)?, &context.registry)?;
        return writer.conclude(&name, &exploration, context);
    }
    let progress = progress_bar(args.time.is_none().then(|| shard.share_of(seeds.end - seeds.start)), "seeds");
    let explore = Explore::new(scenario)
        .seeds(seeds)
        .shard(shard)
        .threads(args.parallel.threads())
        .keep_going(args.keep_going)
        .check_determinism(args.check_determinism)
        .stop_on(stop_flag(args.time));
    let exploration = explore.run_with(|so_far| {
        progress.set_position(so_far.runs);
        progress.set_message(format!("{} failed", so_far.failures.len()));
        writer.save(&so_far.failures)
    })?;
    if args.parallel.shard.is_some() {
        explore.save_shard(&exploration, &out)?;
    }
    writer.conclude(&name, &exploration, context)
}

/// Saves an exploration's findings as they come in, and its page at the end.
pub(super) struct FindingWriter<'a> {
    folder: &'a Path,
    page: Option<&'a Path>,
    saved: Vec<Saved>,
}

impl<'a> FindingWriter<'a> {
    pub fn new(folder: &'a Path, page: Option<&'a Path>) -> FindingWriter<'a> {
        FindingWriter { folder, page, saved: Vec::new() }
    }

    /// Saves the findings that have not been saved yet.
    fn save(&mut self, findings: &[Finding]) -> Result<(), Error> {
        for finding in &findings[self.saved.len()..] {
            let file = self.folder.join(format!("{}.toml", finding.seed));
            let saved =
                if self.page.is_some() { Saved::with_report(finding, file)? } else { Saved::new(finding, file)? };
            self.saved.push(saved);
        }
        Ok(())
    }

    pub fn conclude(mut self, name: &str, exploration: &Exploration, context: &Context) -> Result<Answer, Error> {
        self.save(&exploration.failures)?;
        if let Some(page) = self.page {
            write_whole(page, |file| report::write_page(name, exploration, &self.saved, page, file))?;
        }
        context.answer(
            Status::passed_if(exploration.failures.is_empty()),
            || report::summary(exploration, &self.saved),
            || report::json(exploration, &self.saved),
        )
    }
}
