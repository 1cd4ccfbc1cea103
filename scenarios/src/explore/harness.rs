//! Exploration as a test.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Explore;
use crate::error::Error;
use crate::spec::scenario::Scenario;

impl Explore {
    /// A folder of saved failures. [`assert`](Self::assert) replays them first, and adds what it finds.
    pub fn regressions(self, folder: impl Into<PathBuf>) -> Explore {
        Explore { regressions: Some(folder.into()), ..self }
    }

    /// Makes [`assert`](Self::assert) fail unless some seed reaches the probe.
    pub fn require_probe(mut self, probe: impl Into<String>) -> Explore {
        self.required_probes.push(probe.into());
        self
    }

    /// Panics with the story and the shrunk scenario if any seed fails. The environment variable `WAVETANK_SEEDS`, a number or a
    /// range such as `0..100000`, replaces the seeds.
    #[track_caller]
    pub fn assert(self) {
        match self.complaint() {
            Ok(None) => {}
            Ok(Some(complaint)) => panic!("{complaint}"),
            Err(error) => panic!("{error}"),
        }
    }

    fn complaint(mut self) -> Result<Option<String>, Error> {
        if let Ok(seeds) = std::env::var("WAVETANK_SEEDS") {
            self.seeds = parse_seeds(&seeds).map_err(|message| Error::new("WAVETANK_SEEDS", message))?;
        }
        for path in self.regressions.as_deref().map(saved_failures).transpose()?.unwrap_or_default() {
            let saved = Scenario { registry: self.scenario.registry.clone(), ..Scenario::load(&path)? };
            if let Some(violation) = saved.run()?.flaw() {
                return Ok(Some(format!(
                    "the saved failure {} still fails\n{}: {}",
                    path.display(),
                    violation.check,
                    violation.message
                )));
            }
        }
        let exploration = self.run()?;
        let mut complaints = Vec::new();
        for finding in &exploration.failures {
            let path = self
                .regressions
                .as_deref()
                .unwrap_or(Path::new(""))
                .join(format!("{}-{}.toml", finding.check, finding.seed));
            let saved = self
                .regressions
                .as_ref()
                .map(|_| finding.save(&path))
                .transpose()?
                .map_or(String::new(), |()| format!(", saved as {}", path.display()));
            let story = finding.chronicle()?.map(|chronicle| format!("{}\n", chronicle.story())).unwrap_or_default();
            complaints.push(format!("seed {} fails{saved}\n\n{story}{}", finding.seed, finding.to_toml(&path)));
        }
        let unreached = self.required_probes.iter().filter(|&probe| {
            exploration.failures.is_empty() && exploration.probes.get(probe).is_none_or(|&count| count == 0)
        });
        complaints
            .extend(unreached.map(|probe| format!("none of {} seeds reached the probe `{probe}`", exploration.runs)));
        Ok((!complaints.is_empty()).then(|| complaints.join("\n")))
    }
}

fn saved_failures(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let paths = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| Error::unreadable(folder, error))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    Ok(paths)
}

/// `A..B` leaves B out, and `N` is `0..N`.
pub fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let (start, end) = text.split_once("..").unwrap_or(("0", text));
    match (start.trim().parse(), end.trim().parse()) {
        (Ok(start), Ok(end)) if start < end => Ok(start..end),
        (Ok(_), Ok(_)) => Err(format!("the range `{text}` is reversed or empty; its end is left out")),
        _ => Err(format!("`{text}` is not a range of seeds such as `0..1000`")),
    }
}
