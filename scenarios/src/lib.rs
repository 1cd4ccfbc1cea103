//! Scenarios for the Wavetank testbed: their format, their faults, the checks that judge a run, and exploration.
//!
//! Data flows one way. A [`Scenario`] is compiled to a [`Model`] and run. The run is a stream of [`Event`]s, which the
//! faults and the [checks](check) read. [`Explore`] does that for many seeds, and shrinks what fails.
//!
//! This crate is internal. Use `wavetank`, which promises what it exports.

mod analysis;
pub mod check;
mod compile;
pub mod describe;
mod error;
pub mod experiment;
mod explore;
mod file;
mod history;
#[cfg(feature = "import")]
pub mod import;
mod open;
mod run;
mod shard;
mod spec;
mod threads;

pub use analysis::forecast::{Forecast, Percentiles};
pub use analysis::traced_run::Chronicle;
pub use analysis::{story, timeline};
pub use compile::Model;
pub use error::Error;
pub use explore::finding::Finding;
pub use explore::{Exploration, Explore, ExploredShard, parse_seeds, strategy};
pub use file::write_whole;
pub use history::event::{Event, Strike, Subject, Turn, What};
pub use history::output::Output;
pub use run::{Counts, JobResult, Run, Spread, StreamMetrics, Usage, Violation};
pub use shard::Shard;
pub use spec::dataset::Dataset;
pub use spec::load::Overrides;
pub use spec::provenance::Notes;
pub use spec::registry::Registry;
pub use spec::scenario::Scenario;
pub use spec::{format, library};
