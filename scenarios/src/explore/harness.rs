//! Runs an exploration as a test.

use std::path::{Path, PathBuf};

use super::draw;
use super::finding::Finding;
use super::search::Explore;
use super::seeds::parse_seeds;
use crate::check::Violation;
use crate::compile::compile;
use crate::error::Error;
use crate::open;
use crate::spec::Scenario;

impl Explore {
    /// Names a folder of saved failures. [`assert`](Self::assert) replays them first, and adds what it finds.
    pub fn regressions(self, folder: impl Into<PathBuf>) -> Explore {
        Explore { regressions: Some(folder.into()), ..self }
    }

    /// Makes [`assert`](Self::assert) fail unless some seed reaches the probe.
    pub fn require_probe(mut self, probe: impl Into<String>) -> Explore {
        self.required_probes.push(probe.into());
        self
    }

    /// Panics with the story and the shrunk scenario if any seed fails. The environment variable `WAVETANK_SEEDS`, a
    /// number or a range such as `0..100000`, replaces the seeds.
    #[track_caller]
    pub fn assert(self) {
        match self.problems() {
            Ok(problems) if problems.is_empty() => {}
            Ok(problems) => panic!("{}", problems.join("\n")),
            Err(error) => panic!("{error}"),
        }
    }

    /// Returns a message for each reason why the test fails.
    fn problems(mut self) -> Result<Vec<String>, Error> {
        if let Ok(seeds) = std::env::var("WAVETANK_SEEDS") {
            self.seeds = parse_seeds(&seeds).map_err(|message| Error::new("WAVETANK_SEEDS", message))?;
        }
        if let Some(problem) = self.replay_saved_failures()? {
            return Ok(vec![problem]);
        }
        let exploration = self.run()?;
        if !exploration.failures.is_empty() {
            return exploration.failures.iter().map(|finding| self.save_and_describe(finding)).collect();
        }
        let is_unreached = |probe: &&String| exploration.probes.get(*probe).is_none_or(|&count| count == 0);
        let unreached = self.required_probes.iter().filter(is_unreached);
        Ok(unreached.map(|probe| format!("none of {} seeds reached the probe `{probe}`", exploration.runs)).collect())
    }

    /// Describes the first saved failure that still fails.
    fn replay_saved_failures(&self) -> Result<Option<String>, Error> {
        let Some(folder) = &self.regressions else { return Ok(None) };
        for path in saved_failures(folder)? {
            let saved = Scenario { registry: self.scenario.registry.clone(), ..open::unchanged(&path)? };
            let drawn = draw::for_run(&saved)?;
            if let Some(Violation { check, message, .. }) = compile(&drawn)?.run(&drawn, |_| {})?.first_violation() {
                return Ok(Some(format!("the saved failure {} still fails\n{check}: {message}", path.display())));
            }
        }
        Ok(None)
    }

    fn save_and_describe(&self, finding: &Finding) -> Result<String, Error> {
        let mut path = PathBuf::from(format!("{}-{}.toml", finding.check, finding.seed));
        let mut heading = format!("seed {} fails", finding.seed);
        if let Some(folder) = &self.regressions {
            path = folder.join(path);
            finding.save(&path)?;
            heading += &format!(", saved as {}", path.display());
        }
        let story = finding.chronicle()?.map_or(String::new(), |traced| format!("{}\n", traced.story()));
        Ok(format!("{heading}\n\n{story}{}", finding.to_toml(&path)))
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
