//! A run with its whole history, which is what stories and reports are made from.

use super::timeline::Timeline;
use crate::compile::{Model, compile};
use crate::error::Error;
use crate::history::Event;
use crate::run::Run;
use crate::spec::Scenario;

/// A run with its whole history, from which stories and timelines are made.
#[non_exhaustive]
pub struct TracedRun {
    /// The scenario that was run. For `random`, it is the one that its seed drew.
    pub scenario: Scenario,
    pub model: Model,
    pub run: Run,
    pub history: Vec<Event>,
}

impl TracedRun {
    /// Runs a scenario that has already been drawn, and keeps its history.
    pub(crate) fn record(scenario: Scenario) -> Result<TracedRun, Error> {
        let model = compile(&scenario)?;
        let mut history = Vec::new();
        let run = model.run(&scenario, |event| history.push(event.clone()))?;
        Ok(TracedRun { scenario, model, run, history })
    }

    /// Returns when and where each attempt took place.
    pub fn timeline(&self) -> Timeline<'_> {
        let mut timeline = Timeline::new(&self.model.setup);
        for event in &self.history {
            timeline.observe(event);
        }
        timeline
    }
}
