//! The `[[arrival]]` entries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wavetank_sim::Time;

use super::rate::Rate;

/// A Poisson stream of copies of one job, named `job-0`, `job-1` and so on. The template itself does not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Arrival {
    pub job: String,
    pub rate: Rate,
    pub count: u32,
    pub warm_up: Option<WarmUp>,
}

/// The first copies of a stream, which meet an empty cluster and so are not measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number of jobs, or a time such as \"10m\"")]
#[non_exhaustive]
pub enum WarmUp {
    Jobs(u32),
    Lasts(Time),
}
