//! The safeguards, and what a hunt for each one's bug has found.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavetank_engine::Safeguard;
use wavetank_scenarios::Exploration;

use crate::exploration::finding_json;
use crate::text::{printable, table};

/// A safeguard, with the exploration of `random` without it if there was one.
pub struct Entry {
    pub safeguard: Safeguard,
    pub hunt: Option<Exploration>,
    /// Where the finding was saved.
    pub file: Option<PathBuf>,
}

pub fn summary(entries: &[Entry]) -> String {
    let has_hunted = entries.iter().any(|entry| entry.hunt.is_some());
    let titles: &[&str] = if has_hunted { &["CHECK", "SEEDS", "FAULTS", "LINES"] } else { &["RULE"] };
    let mut rows = vec![["SAFEGUARD", "BUG"].iter().chain(titles).map(|title| title.to_string()).collect::<Vec<_>>()];
    for Entry { safeguard, hunt, .. } in entries {
        let cells = match hunt.as_ref().map(|hunt| (hunt.runs, hunt.failures.first())) {
            None => vec![safeguard.rule().into()],
            Some((runs, None)) => vec!["not found".into(), runs.to_string()],
            Some((runs, Some(finding))) => {
                // The line that names the version says nothing about how small the failure is.
                let lines = finding.to_toml(Path::new("")).lines().count() - 1;
                vec![
                    finding.check.into(),
                    runs.to_string(),
                    finding.scenario.faults.len().to_string(),
                    lines.to_string(),
                ]
            }
        };
        rows.push([vec![safeguard.to_string(), safeguard.bug().unwrap_or("-").into()], cells].concat());
    }
    let mut lines = table(&rows);
    lines.extend(entries.iter().flat_map(|entry| &entry.file).map(|file| format!("Saved {}", file.display())));
    printable(lines)
}

pub fn json(entries: &[Entry]) -> Value {
    let entry = |Entry { safeguard, hunt, file }: &Entry| {
        let mut entry = json!({ "name": safeguard.to_string(), "bug": safeguard.bug(), "rule": safeguard.rule() });
        if let Some(hunt) = hunt {
            entry["runs"] = hunt.runs.into();
            entry["found"] = hunt.failures.first().map(|finding| finding_json(finding, file.as_deref(), None)).into();
        }
        entry
    };
    json!({ "safeguards": entries.iter().map(entry).collect::<Value>() })
}
