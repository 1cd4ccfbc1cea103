//! The `[expect]` table: what a run of this scenario must show, beyond the checks.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wavetank_sim::{Time, serde_as_text};

/// The `[expect]` table: what a run must show, beyond holding every check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Expect {
    /// Of every job that `outcomes` does not name.
    pub outcome: Option<Outcome>,
    pub outcomes: BTreeMap<String, Outcome>,
    pub faults_fired: Option<FaultsFired>,
    /// Of all jobs together.
    pub records: Option<Bounds<u64>>,
    /// When the last job ends.
    pub ends: Option<Bounds<Time>>,
    pub counts: BTreeMap<String, Bounds<u64>>,
    /// Probes that must be reached.
    pub probes: Vec<String>,
}

/// How a job ended, without the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
    /// It ended with a savepoint.
    Stopped,
    /// The run ended first, with a broken check or a spent event budget.
    #[serde(skip_deserializing)]
    Unfinished,
}

/// How many of the faults are expected to fire.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", expecting = "expected \"all\", \"none\", a number or a range such as \"1..3\"")]
#[non_exhaustive]
pub enum FaultsFired {
    All,
    None,
    #[serde(untagged)]
    Count(Bounds<u64>),
}

/// One value, or a range such as `"1..3"` or `"2s.."` that includes both ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds<T> {
    low: Option<T>,
    high: Option<T>,
}

impl<T: Copy + PartialOrd> Bounds<T> {
    pub fn contains(&self, value: T) -> bool {
        self.low.is_none_or(|low| low <= value) && self.high.is_none_or(|high| value <= high)
    }
}

impl<T: Copy + PartialOrd + FromStr<Err: fmt::Display>> FromStr for Bounds<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Bounds<T>, String> {
        let end =
            |end: &str| (!end.is_empty()).then(|| end.parse().map_err(|error| format!("`{end}`: {error}"))).transpose();
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        match (end(low.trim())?, end(high.trim())?) {
            (Some(low), Some(high)) if low > high => Err(format!("the range `{text}` is reversed")),
            (None, None) => Err("a range needs at least one end".into()),
            (low, high) => Ok(Bounds { low, high }),
        }
    }
}

impl<T: Copy + PartialEq + fmt::Display> fmt::Display for Bounds<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [low, high] = [self.low, self.high].map(|end| end.map_or(String::new(), |end| end.to_string()));
        if low == high { f.write_str(&low) } else { write!(f, "{low}..{high}") }
    }
}

serde_as_text!(Bounds<u64>, "a number, or a range such as \"1..3\"");
serde_as_text!(Bounds<Time>, "a time, or a range such as \"1s..2s\"");
