//! The summary of an exploration. `files` holds where each of its failures was saved.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavetank_scenarios::describe::count;
use wavetank_scenarios::{Exploration, Finding};

use crate::text::{at_most, printable};

pub fn summary(exploration: &Exploration, files: &[PathBuf]) -> String {
    let Exploration { runs, faults_planned, faults_fired, jobs, jobs_succeeded, probes, failures, .. } = exploration;
    let share =
        |part: &u64, whole: &u64| format!("{part} of {whole} ({:.0}%)", 100.0 * *part as f64 / (*whole).max(1) as f64);
    let unreached: Vec<&str> =
        probes.iter().filter(|(_, count)| **count == 0).map(|(probe, _)| probe.as_str()).collect();
    let mut lines = vec![
        format!("Runs            {runs}"),
        format!("Faults fired    {}", share(faults_fired, faults_planned)),
        format!("Jobs succeeded  {}", share(jobs_succeeded, jobs)),
        format!("Probes reached  {} of {}", probes.len() - unreached.len(), probes.len()),
    ];
    lines.extend((1..=6).contains(&unreached.len()).then(|| format!("Not reached     {}", unreached.join(", "))));
    lines.extend(at_most(30, failures.iter().zip(files).flat_map(|(finding, file)| finding_lines(finding, file))));
    lines.extend([
        String::new(),
        if failures.is_empty() { "PASSED".into() } else { format!("FAILED on {}", count(failures.len(), "seed")) },
    ]);
    printable(lines)
}

fn finding_lines(finding: &Finding, file: &Path) -> [String; 3] {
    let size = format!("{} left", count(finding.scenario.faults.len(), "fault"));
    [
        String::new(),
        format!("Seed {}, {}: {}", finding.seed, finding.check, finding.message),
        format!("  Saved with {size}. Replay: {}", finding.replay_command(file)),
    ]
}

pub fn finding_summary(finding: &Finding, file: &Path) -> String {
    printable(finding_lines(finding, file)[1..].to_vec())
}

pub fn json(exploration: &Exploration, files: &[PathBuf]) -> Value {
    json!({
        "runs": exploration.runs,
        "faults_planned": exploration.faults_planned,
        "faults_fired": exploration.faults_fired,
        "jobs": exploration.jobs,
        "jobs_succeeded": exploration.jobs_succeeded,
        "kinds_fired": exploration.kinds_fired.iter().map(|(kind, &count)| (kind.to_string(), count)).collect::<Value>(),
        "probes": exploration.probes,
        "failures": exploration.failures.iter().zip(files).map(|(finding, file)| finding_json(finding, Some(file))).collect::<Value>(),
    })
}

pub fn finding_json(finding: &Finding, file: Option<&Path>) -> Value {
    json!({
        "seed": finding.seed,
        "check": finding.check,
        "file": file.map(Path::to_string_lossy),
        "faults": finding.scenario.faults.len(),
        "message": finding.message,
    })
}
