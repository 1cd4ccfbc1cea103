//! What can be learned from finished runs: the story of one, its timeline, and forecasts over many.

pub(crate) mod forecast;
pub mod story;
pub mod timeline;
mod traced_run;

pub use forecast::{Forecast, Percentiles};
pub use traced_run::TracedRun;
