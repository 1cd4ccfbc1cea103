//! The report of an exploration.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use askama::Template;
use wavetank_scenarios::format::FaultKind;
use wavetank_scenarios::story::Role;
use wavetank_scenarios::{Exploration, Finding, Shard, describe};

use super::link::link;
use super::{Request, Saved};
use crate::html::STYLE;
use crate::text::share;

const NOT_RECORDED: &str = "not recorded by the version that made the shards";

#[derive(Template)]
#[template(path = "exploration.html")]
struct Page<'a> {
    request: &'a Request,
    seeds: String,
    without: String,
    missed_probes: Vec<&'a str>,
    exploration: &'a Exploration,
    /// The findings by cause, with the commonest cause first.
    causes: Vec<Vec<Row<'a>>>,
    /// Each kind of fault with how often it fired, and that as a percentage of the largest count.
    kinds: Vec<(FaultKind, u64, f64)>,
    reached: Vec<(&'a String, &'a u64)>,
    unreached: Vec<(&'a String, &'a u64)>,
}

struct Row<'a> {
    finding: &'a Finding,
    faults: String,
    wrong_step: &'a str,
    file: String,
    report: Option<String>,
}

/// Writes the page. Its links are relative to `page`, where it is to be saved.
pub fn write(
    request: &Request,
    exploration: &Exploration,
    saved: &[Saved],
    page: &Path,
    file: &mut dyn Write,
) -> io::Result<()> {
    let mut causes = BTreeMap::<_, Vec<Row>>::new();
    for (finding, saved) in exploration.failures.iter().zip(saved) {
        let kinds: BTreeSet<String> = finding.scenario.faults.iter().map(|fault| fault.kind.to_string()).collect();
        let wrong_step = saved.story.iter().flat_map(|story| &story.lines).find(|line| line.role == Role::TurningPoint);
        causes.entry(finding.cause()).or_default().push(Row {
            finding,
            faults: if kinds.is_empty() { "none".into() } else { Vec::from_iter(kinds).join(", ") },
            wrong_step: wrong_step.map_or(&finding.message, |line| &line.text),
            file: link(page, &saved.file),
            report: saved.report.as_deref().map(|report| link(page, report)),
        });
    }
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by_key(|rows| Reverse(rows.len()));
    let most = exploration.kinds_fired.values().copied().max().unwrap_or(0).max(1) as f64;
    let kind = |&kind: &FaultKind| {
        let fired = exploration.kinds_fired.get(&kind).copied().unwrap_or(0);
        (kind, fired, 100.0 * fired as f64 / most)
    };
    let (reached, unreached) = exploration.probes.iter().partition(|(_, count)| **count > 0);
    let mut seeds = match &request.search.seeds {
        Some(seeds) if seeds.end == u64::MAX => format!("from {} on", seeds.start),
        Some(seeds) => format!("{seeds:?}"),
        None => NOT_RECORDED.into(),
    };
    if request.shard != Shard::WHOLE {
        seeds += &format!(", shard {}", request.shard);
    }
    let without = match request.search.without.as_deref() {
        Some([]) => "none".into(),
        Some(safeguards) => safeguards.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        None => NOT_RECORDED.into(),
    };
    let missed_probes = request.missed_probes(exploration);
    Page {
        request,
        seeds,
        without,
        missed_probes,
        exploration,
        causes,
        kinds: FaultKind::ALL.iter().map(kind).collect(),
        reached,
        unreached,
    }
    .write_into(file)
}
