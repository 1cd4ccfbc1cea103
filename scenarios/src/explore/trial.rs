//! The run of one seed, boiled down to what an exploration keeps.

use std::collections::BTreeMap;

use wavetank_engine::Probe;

use super::Exploration;
use crate::compile::Model;
use crate::error::Error;
use crate::explore::finding::Finding;
use crate::history::event::Event;
use crate::history::log;
use crate::run::{Until, Violation};
use crate::spec::format::{FaultKind, Outcome};
use crate::spec::scenario::Scenario;

pub(super) struct Trial {
    planned: usize,
    fired: Vec<FaultKind>,
    outcomes: Vec<Outcome>,
    probes: BTreeMap<Probe, u64>,
    finding: Option<Box<Finding>>,
}

impl Trial {
    pub fn new(scenario: Scenario, model: &Model, checks_determinism: bool) -> Result<Trial, Error> {
        let mut history = Vec::new();
        let run = model.run_until(Until::FirstViolation, &scenario, &mut |event| {
            history.extend(checks_determinism.then(|| event.clone()))
        })?;
        let difference = if checks_determinism { first_difference(&scenario, model, &history)? } else { None };
        let violation =
            difference.map(|message| Violation::at_end(Violation::DETERMINISM, message)).or_else(|| run.flaw());
        let fired = scenario.faults.iter().enumerate().filter(|(index, _)| !run.unfired.contains(index));
        Ok(Trial {
            planned: scenario.faults.len(),
            fired: fired.map(|(_, fault)| fault.kind).collect(),
            outcomes: run.jobs.iter().map(|job| job.outcome()).collect(),
            probes: run.probes,
            finding: violation.map(|violation| Box::new(Finding::new(violation, scenario))),
        })
    }

    pub fn add_to(self, exploration: &mut Exploration) -> Option<Finding> {
        exploration.runs += 1;
        exploration.faults_planned += self.planned as u64;
        exploration.faults_fired += self.fired.len() as u64;
        self.fired.into_iter().for_each(|kind| *exploration.kinds_fired.entry(kind).or_default() += 1);
        exploration.jobs += self.outcomes.len() as u64;
        exploration.jobs_succeeded +=
            self.outcomes.iter().filter(|&&outcome| outcome == Outcome::Succeeded).count() as u64;
        self.probes
            .into_iter()
            .for_each(|(probe, count)| *exploration.probes.entry(probe.0.into()).or_default() += count);
        self.finding.map(|finding| *finding)
    }
}

fn first_difference(scenario: &Scenario, model: &Model, first: &[Event]) -> Result<Option<String>, Error> {
    let mut second = Vec::new();
    model.run_until(Until::FirstViolation, scenario, &mut |event| second.push(event.clone()))?;
    let describe = |position| {
        let [one, other] = [first, &second].map(|history| {
            history.get(position).map_or("the end of the run".into(), |event| log::line(event, &model.setup))
        });
        let other = if one == other { "the same, but with other records" } else { other.trim() };
        format!(
            "two runs of this seed differ at event {position}. The first has: {}. The second has: {other}",
            one.trim()
        )
    };
    Ok((0..first.len().max(second.len())).find(|&position| first.get(position) != second.get(position)).map(describe))
}
