//! Runs one seed, and keeps only what an exploration needs of it.

use std::collections::BTreeMap;

use wavetank_engine::{Probe, Setup};

use super::exploration::Exploration;
use super::finding::Finding;
use crate::check::Violation;
use crate::compile::Model;
use crate::error::Error;
use crate::history::{Event, log};
use crate::run::{Run, run_to_first_violation};
use crate::spec::Scenario;
use crate::spec::format::{FaultKind, Outcome};

pub(super) struct Trial {
    planned: usize,
    fired: Vec<FaultKind>,
    outcomes: Vec<Outcome>,
    probes: BTreeMap<Probe, u64>,
    finding: Option<Box<Finding>>,
}

impl Trial {
    pub fn run_once(scenario: Scenario, model: &Model) -> Result<Trial, Error> {
        let run = run_to_first_violation(model, &scenario, &mut |_| {})?;
        let violation = run.first_violation();
        Ok(Trial::new(scenario, run, violation))
    }

    /// Runs the scenario twice, and counts any difference between the two histories as the violation.
    pub fn run_twice(scenario: Scenario, model: &Model) -> Result<Trial, Error> {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let run = run_to_first_violation(model, &scenario, &mut |event| first.push(event.clone()))?;
        run_to_first_violation(model, &scenario, &mut |event| second.push(event.clone()))?;
        let violation = match first_difference(&first, &second, &model.setup) {
            Some(message) => Some(Violation::at_end(Violation::DETERMINISM, message)),
            None => run.first_violation(),
        };
        Ok(Trial::new(scenario, run, violation))
    }

    fn new(scenario: Scenario, run: Run, violation: Option<Violation>) -> Trial {
        let fired = scenario.faults.iter().enumerate().filter(|(index, _)| !run.unfired.contains(index));
        Trial {
            planned: scenario.faults.len(),
            fired: fired.map(|(_, fault)| fault.kind).collect(),
            outcomes: run.jobs.iter().map(|job| job.outcome()).collect(),
            probes: run.probes,
            finding: violation.map(|violation| Box::new(Finding::new(violation, scenario))),
        }
    }

    pub fn add_to(self, exploration: &mut Exploration) -> Option<Finding> {
        exploration.runs += 1;
        exploration.faults_planned += self.planned as u64;
        exploration.faults_fired += self.fired.len() as u64;
        for kind in self.fired {
            *exploration.kinds_fired.entry(kind).or_default() += 1;
        }
        exploration.jobs += self.outcomes.len() as u64;
        exploration.jobs_succeeded +=
            self.outcomes.iter().filter(|&&outcome| outcome == Outcome::Succeeded).count() as u64;
        for (probe, count) in self.probes {
            *exploration.probes.entry(probe.0.into()).or_default() += count;
        }
        self.finding.map(|finding| *finding)
    }
}

fn first_difference(first: &[Event], second: &[Event], setup: &Setup) -> Option<String> {
    let position = (0..first.len().max(second.len())).find(|&position| first.get(position) != second.get(position))?;
    let describe =
        |history: &[Event]| history.get(position).map_or("the end of the run".into(), |event| log::line(event, setup));
    let (one, other) = (describe(first), describe(second));
    let other = if one == other { "the same, but with other records" } else { other.trim() };
    Some(format!(
        "two runs of this seed differ at event {position}. The first has: {}. The second has: {other}",
        one.trim()
    ))
}
