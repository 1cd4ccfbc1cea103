//! Pinned digests. They show that a change which should not alter behaviour did not.
//!
//! A change that alters behaviour on purpose rewrites `tests/digests.txt` in the commit that explains why:
//!
//! ```sh
//! UPDATE_DIGESTS=1 cargo test --test suite digests
//! ```

use std::collections::{BTreeMap, BTreeSet};

use wavetank::operator::{Behaviour, Operator, TaskContext, TaskError};
use wavetank::{Dataset, Record, Scenario, library};

use crate::support::{read, repository, scenario_files};

const FILE: &str = "tests/digests.txt";
const HEADER: &str = "# Each line is a digest, and the arguments of `wavetank run` that give it.
# To rewrite the file: UPDATE_DIGESTS=1 cargo test --test suite digests
";
const RANDOM_SEEDS: u64 = 500;

/// Each scenario with the arguments of `wavetank run` that name it.
fn pinned_scenarios() -> Vec<(String, Scenario)> {
    let mut scenarios = Vec::new();
    for name in library::BUNDLED.iter().map(|bundled| bundled.name).collect::<BTreeSet<_>>() {
        scenarios.push((name.to_string(), Scenario::bundled(name).unwrap()));
    }
    for file in ["tests/regressions", "tests/zoo"].into_iter().flat_map(scenario_files) {
        let scenario = Scenario::load(repository(&file)).unwrap();
        scenarios.push((file, scenario));
    }
    let mut random = Scenario::bundled("random").unwrap();
    for seed in 0..RANDOM_SEEDS {
        random.seed = seed;
        scenarios.push((format!("random --seed {seed}"), random.clone()));
    }
    scenarios
}

/// The digests by the name of their run.
fn parse(text: &str) -> BTreeMap<&str, &str> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_once(' ').unwrap()).map(|(digest, run)| (run, digest)).collect()
}

fn differences(pinned: &str, found: &str) -> Vec<String> {
    let (pinned, found) = (parse(pinned), parse(found));
    let mut differences = Vec::new();
    for run in pinned.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
        match (pinned.get(run), found.get(run)) {
            (Some(old), Some(new)) if old == new => {}
            (Some(old), Some(new)) => differences.push(format!("{run}: moved from {old} to {new}")),
            (Some(_), None) => differences.push(format!("{run}: is pinned, but no longer exists")),
            (None, _) => differences.push(format!("{run}: is not pinned yet")),
        }
    }
    differences
}

#[test]
fn every_run_has_its_pinned_digest() {
    let mut found = HEADER.to_string();
    for (run, scenario) in pinned_scenarios() {
        found += &format!("{:016x} {run}\n", scenario.run().unwrap().digest);
    }
    if std::env::var_os("UPDATE_DIGESTS").is_some() {
        std::fs::write(repository(FILE), &found).unwrap();
    }
    let differences = differences(&read(repository(FILE)), &found);
    assert!(
        differences.is_empty(),
        "{}\n{} runs differ from {FILE}. If that is intended, its header says how to rewrite it.",
        differences.join("\n"),
        differences.len()
    );
}

#[test]
fn a_difference_names_its_run() {
    assert_eq!(
        differences("1 gone\n2 moved --seed 1\n3 same\n", "4 moved --seed 1\n5 new\n3 same\n"),
        ["gone: is pinned, but no longer exists", "moved --seed 1: moved from 2 to 4", "new: is not pinned yet"]
    );
}

/// Marks a probe of this name for each record.
#[derive(Clone)]
struct Probing(&'static str);

impl Operator for Probing {
    fn behaviour(&self) -> Behaviour {
        Behaviour::PerRecord
    }

    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        task.probe(self.0);
        out.push(record);
        Ok(())
    }
}

#[test]
fn a_probe_of_a_plug_in_is_in_the_digest_and_fires_a_trigger_on_any_probe() {
    let run = |probe| {
        let scenario = Scenario::default().job("j", &Dataset::range(4, 2).apply(Probing(probe)));
        scenario.set("fault=[{ kind = 'crash', on = { event = 'probe', nth = 2 } }]").unwrap().run().unwrap()
    };
    assert_ne!(run("my-own").digest, run("another").digest);
    assert_eq!(run("my-own").strikes.len(), 1);
}
