//! Saves an exploration's findings as they come in, and its page at the end.

use std::path::Path;

use wavetank_reports::exploration::{self as report, Request, Saved};
use wavetank_scenarios::write_whole;

use super::context::{Answer, Context, Status};
use crate::{Error, Exploration, Finding};

pub(super) struct FindingWriter<'a> {
    request: Request,
    folder: &'a Path,
    page: Option<&'a Path>,
    context: &'a Context,
    saved: Vec<Saved>,
}

impl<'a> FindingWriter<'a> {
    pub fn new(request: Request, folder: &'a Path, page: Option<&'a Path>, context: &'a Context) -> FindingWriter<'a> {
        FindingWriter { request, folder, page, context, saved: Vec::new() }
    }

    /// Saves the findings that have not been saved yet.
    pub fn save(&mut self, findings: &[Finding]) -> Result<(), Error> {
        for finding in &findings[self.saved.len()..] {
            let finding = self.context.replayable(finding);
            let file = finding.save_in(self.folder, &finding.seed.to_string())?;
            self.saved.push(match self.page {
                Some(page) => Saved::with_report(&finding, file, &self.request.search.name, page)?,
                None => Saved::new(&finding, file)?,
            });
        }
        Ok(())
    }

    pub fn files(&self) -> Vec<&Path> {
        self.saved.iter().map(|saved| &*saved.file).collect()
    }

    pub fn conclude(mut self, exploration: &Exploration) -> Result<Answer, Error> {
        self.save(&exploration.failures)?;
        let FindingWriter { request, saved, .. } = &self;
        if let Some(page) = self.page {
            write_whole(page, |file| report::write_page(request, exploration, saved, page, file))?;
        }
        self.context.answer(
            Status::passed_if(request.is_met_by(exploration)),
            || report::summary(request, exploration, saved),
            || report::json(request, exploration, saved),
        )
    }
}
