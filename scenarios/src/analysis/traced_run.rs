//! A run with its whole history, which is what stories and reports are made from.

use crate::analysis::timeline::Timeline;
use crate::compile::Model;
use crate::error::Error;
use crate::history::event::Event;
use crate::run::Run;
use crate::spec::scenario::Scenario;

/// A run with its whole history, from which stories and timelines are made.
#[non_exhaustive]
pub struct Chronicle {
    /// For `random`, the one that its seed drew.
    pub scenario: Scenario,
    pub model: Model,
    pub run: Run,
    pub history: Vec<Event>,
}

impl Scenario {
    /// Like [`run`](Self::run), and keeps the history.
    pub fn chronicle(&self) -> Result<Chronicle, Error> {
        let (scenario, mut history) = (self.drawn()?.into_owned(), Vec::new());
        let model = scenario.model()?;
        let run = model.run(&scenario, |event| history.push(event.clone()))?;
        Ok(Chronicle { scenario, model, run, history })
    }
}

impl Chronicle {
    pub fn timeline(&self) -> Timeline<'_> {
        let mut timeline = Timeline::new(&self.model.setup);
        self.history.iter().for_each(|event| timeline.observe(event));
        timeline
    }
}
