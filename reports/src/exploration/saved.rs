//! What is kept of a failure that exploration has found.

use std::path::PathBuf;

use wavetank_scenarios::story::Story;
use wavetank_scenarios::{Error, Finding, write_whole};

use crate::html;

pub struct Saved {
    pub file: PathBuf,
    pub report: Option<PathBuf>,
    pub story: Option<Story>,
}

impl Saved {
    /// Saves the shrunk scenario.
    pub fn new(finding: &Finding, file: PathBuf) -> Result<Saved, Error> {
        finding.save(&file)?;
        let story = finding.chronicle()?.map(|traced| traced.story());
        Ok(Saved { file, report: None, story })
    }

    /// Saves the shrunk scenario, and the report of its run beside it.
    pub fn with_report(finding: &Finding, file: PathBuf) -> Result<Saved, Error> {
        finding.save(&file)?;
        let Some(traced) = finding.chronicle()? else { return Ok(Saved { file, report: None, story: None }) };
        let story = traced.story();
        let report = file.with_extension("html");
        write_whole(&report, |page| html::write_run(&traced, &story, &finding.replay_command(&file), page))?;
        Ok(Saved { file, report: Some(report), story: Some(story) })
    }
}
