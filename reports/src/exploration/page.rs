//! The report of an exploration.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{self, Path};

use askama::Template;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wavetank_scenarios::format::FaultKind;
use wavetank_scenarios::story::Role;
use wavetank_scenarios::{Exploration, Finding, describe};

use super::saved::Saved;
use crate::html::STYLE;
use crate::text::share;

const UNSAFE_IN_A_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
/// This many of a message's plain words tell what kind of thing went wrong.
const WORDS_OF_A_CAUSE: usize = 9;

#[derive(Template)]
#[template(path = "exploration.html")]
struct Page<'a> {
    name: &'a str,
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
    name: &str,
    exploration: &Exploration,
    saved: &[Saved],
    page: &Path,
    file: &mut dyn Write,
) -> io::Result<()> {
    let folder = path::absolute(page)?.with_file_name("");
    let link = |target: &Path| {
        let relative =
            path::absolute(target).ok().and_then(|target| pathdiff::diff_paths(target, &folder)).unwrap_or_default();
        let parts =
            relative.iter().map(|part| utf8_percent_encode(&part.to_string_lossy(), UNSAFE_IN_A_LINK).to_string());
        parts.collect::<Vec<_>>().join("/")
    };
    let mut causes = BTreeMap::<_, Vec<Row>>::new();
    for (finding, saved) in exploration.failures.iter().zip(saved) {
        let kinds: BTreeSet<String> = finding.scenario.faults.iter().map(|fault| fault.kind.to_string()).collect();
        let wrong_step = saved.story.iter().flat_map(|story| &story.lines).find(|line| line.role == Role::TurningPoint);
        causes.entry(cause(finding)).or_default().push(Row {
            finding,
            faults: if kinds.is_empty() { "none".into() } else { Vec::from_iter(kinds).join(", ") },
            wrong_step: wrong_step.map_or(&finding.message, |line| &line.text),
            file: link(&saved.file),
            report: saved.report.as_deref().map(link),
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
    Page { name, exploration, causes, kinds: FaultKind::ALL.iter().map(kind).collect(), reached, unreached }
        .write_into(file)
}

/// Returns what findings are grouped by: the check, and its message without names and numbers.
fn cause(finding: &Finding) -> (&'static str, Vec<&str>) {
    let vertices = finding
        .scenario
        .jobs
        .iter()
        .flat_map(|job| job.vertices.iter().map(|vertex| &*vertex.name).chain([&*job.name]));
    let names: BTreeSet<&str> = vertices.collect();
    let words = finding.message.split([' ', ',', ':', ';']).filter(|word| word.chars().all(char::is_alphabetic));
    (finding.check, words.filter(|word| !word.is_empty() && !names.contains(word)).take(WORDS_OF_A_CAUSE).collect())
}
