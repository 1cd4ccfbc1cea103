//! Experiments and imports.

use std::fmt::{Debug, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wavetank::experiment::statistics::{Difference, Summary};
use wavetank::experiment::{
    Cell, CellStatistics, Design, Ending, Experiment, JobRecord, Metric, Reference, Results, RunRecord, Sweep, Unit,
    statistics,
};
use wavetank::format::Outcome;
use wavetank::import::{Comparison, Figures, Import, RecordedJob, Recording};
use wavetank::timeline::CriticalPath;
use wavetank::{Counts, Error, Notes, Overrides, Registry, Scenario, Shard, Time, Usage, Violation};

use super::{AutoTraits, Released};

traits!(Comparison: Clone + Debug + AutoTraits);
fields!(Comparison {
    jobs: Vec<String>, recorded: Figures, replayed: Figures, autoscaled: Option<Figures>, what_if: Option<Figures>
});

traits!(Figures: Clone + Debug + AutoTraits);
fields!(Figures {
    span: Time, jobs: Vec<(Outcome, Option<Range<Time>>)>, counts: Counts, usage: Usage, critical_path: CriticalPath,
    unfired_faults: usize, violation: Option<Violation>
});
impl Released<Figures> {
    fn change_from(&self, other: &Figures) -> Option<f64> { self.0.change_from(other) }
}

traits!(RecordedJob: Clone + Debug + AutoTraits);
fields!(RecordedJob { name: String, outcome: Outcome, time: Range<Time> });

traits!(Recording: Clone + Debug + AutoTraits);
fields!(Recording { jobs: Vec<RecordedJob>, counts: Counts, usage: Usage });

traits!(Import: Clone + Debug + Send + Sync + Unpin);
fields!(Import { source: String, recording: Option<Recording> });
impl Released<Import> {
    fn compare(&self, what_if: Option<&Scenario>) -> Result<Comparison, Error> { self.0.compare(what_if) }
    fn read(path: impl AsRef<Path>) -> Result<Import, Error> { Import::read(path) }
    fn scenario(&self, overrides: &Overrides) -> Result<Scenario, Error> { self.0.scenario(overrides) }
    fn notes(&self) -> &Notes { self.0.notes() }
    fn to_toml(&self) -> String { self.0.to_toml() }
}

const SIGNIFICANCE: f64 = statistics::SIGNIFICANCE;

traits!(Summary: Clone + Debug + PartialEq + AutoTraits);
fields!(Summary {
    count: usize, mean: f64, deviation: Option<f64>, interval: Option<Range<f64>>, percentiles: [f64; 5]
});
impl Released<Summary> {
    fn of(values: &[f64]) -> Option<Summary> { Summary::of(values) }
}

traits!(Difference: Clone + Debug + PartialEq + AutoTraits);
fields!(Difference { pairs: usize, mean: f64, interval: Range<f64>, p: f64, adjusted_p: f64 });
impl Released<Difference> {
    fn of_family(family: &[Vec<f64>]) -> Vec<Option<Difference>> { Difference::of_family(family) }
    fn is_significant(&self) -> bool { self.0.is_significant() }
}

traits!(Cell: Clone + Debug + DeserializeOwned + Serialize + AutoTraits);
fields!(Cell { variant: Option<String>, values: Vec<String>, baseline: Option<usize> });
impl Released<Cell> {
    fn label(&self, keys: &[String]) -> String { self.0.label(keys) }
}

traits!(Design: Clone + Debug + DeserializeOwned + Serialize + AutoTraits);
fields!(Design {
    format: u32, version: String, fingerprint: String, title: String, seeds: Range<u64>, metrics: Vec<String>,
    per_job: bool, keys: Vec<String>, cells: Vec<Cell>, x_label: Option<String>, references: Vec<Reference>,
    experiment: String, scenario: String
});
impl Released<Design> {
    fn seed_count(&self) -> u64 { self.0.seed_count() }
    fn run_count(&self) -> u64 { self.0.run_count() }
    fn metrics(&self) -> impl Iterator<Item = Metric> { self.0.metrics() }
}

traits!(Reference: Clone + Debug + DeserializeOwned + Serialize + AutoTraits);
fields!(Reference { name: String, metric: String, points: Vec<[serde_json::Value; 2]> });
impl Released<Reference> {
    fn values(&self) -> Option<Vec<(String, f64)>> { self.0.values() }
}

traits!(Metric: Clone + Copy + Debug + AutoTraits);
fields!(Metric { name: &'static str, unit: Unit });
impl Released<Metric> {
    fn all() -> impl Iterator<Item = Metric> { Metric::all() }
    fn find(name: &str) -> Option<Metric> { Metric::find(name) }
}

traits!(Unit: Clone + Copy + Debug + PartialEq + Eq + Display + AutoTraits);
variants!(Unit { Milliseconds, Hours, Share, Ratio, Bytes, Money, Count });

traits!(JobRecord: Clone + Debug + PartialEq + DeserializeOwned + Serialize + AutoTraits);
fields!(JobRecord {
    name: String, outcome: String, measured: bool, start_ms: Option<f64>, latency_ms: Option<f64>,
    slowdown: Option<f64>
});

traits!(CellStatistics: Clone + Debug + AutoTraits);
fields!(CellStatistics { endings: [usize; 4], summaries: Vec<Option<Summary>>, differences: Vec<Option<Difference>> });

traits!(Ending: Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + Serialize + AutoTraits);
variants!(Ending { Succeeded, Failed, Inconclusive, Broken });
impl Released<Ending> {
    const ALL: [Ending; 4] = Ending::ALL;
}

traits!(Results: Clone + Debug + AutoTraits);
fields!(Results { design: Design, shard: Shard, runs: Vec<RunRecord> });
impl Released<Results> {
    fn read(folder: &Path) -> Result<Results, Error> { Results::read(folder) }
    fn merge(folders: &[PathBuf]) -> Result<Results, Error> { Results::merge(folders) }
    fn save(&self, folder: &Path) -> Result<(), Error> { self.0.save(folder) }
    fn missing(&self) -> u64 { self.0.missing() }
    fn passed(&self) -> bool { self.0.passed() }
    fn statistics(&self) -> Vec<CellStatistics> { self.0.statistics() }
}

traits!(RunRecord: Clone + Debug + PartialEq + DeserializeOwned + Serialize + AutoTraits);
fields!(RunRecord {
    cell: usize, seed: u64, ending: Ending, values: Vec<Option<f64>>, violation: Option<String>, jobs: Vec<JobRecord>
});

traits!(Experiment: Clone + Debug + Send + Sync + Unpin);
impl Released<Experiment> {
    fn load(path: impl AsRef<Path>, registry: &Registry) -> Result<Experiment, Error> {
        Experiment::load(path, registry)
    }
    fn design(&self) -> &Design { self.0.design() }
    fn run(&self, sweep: &Sweep<'_>, on_progress: impl Fn(u64) + Sync) -> Result<Results, Error> {
        self.0.run(sweep, on_progress)
    }
}

traits!(Sweep<'static>: Debug + AutoTraits);
fields!(Sweep<'static> {
    folder: &'static Path, shard: Shard, threads: usize, resumes: bool, stop: Option<&'static AtomicBool>
});
impl<'a> Released<Sweep<'a>> {
    fn new(folder: &'a Path) -> Sweep<'a> { Sweep::new(folder) }
}
