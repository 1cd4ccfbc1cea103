//! The `[cluster]` table.

use serde::{Deserialize, Serialize};
use wavetank_sim::{Size, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ClusterSpec {
    /// Equal workers, numbered before those of the groups. Without it there are 4, or none if there are groups.
    pub workers: Option<u32>,
    pub slots: u32,
    pub workers_per_host: u32,
    /// Hosts are dealt to this many racks in turn.
    pub racks: u32,
    /// Cores and memory of each worker. Without them there is no limit.
    pub cpu: Option<f64>,
    pub memory: Option<Size>,
    #[serde(rename = "group")]
    pub groups: Vec<WorkerGroup>,
}

impl Default for ClusterSpec {
    fn default() -> ClusterSpec {
        ClusterSpec {
            workers: None,
            slots: 2,
            workers_per_host: 1,
            racks: 1,
            cpu: None,
            memory: None,
            groups: Vec::new(),
        }
    }
}

impl ClusterSpec {
    /// The workers outside any group.
    pub fn plain_workers(&self) -> u32 {
        self.workers.unwrap_or(if self.groups.is_empty() { 4 } else { 0 })
    }
}

/// Workers that are alike. What a group leaves out is as in `[cluster]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WorkerGroup {
    pub count: u32,
    pub slots: Option<u32>,
    pub speed: f64,
    pub rack: Option<u32>,
    pub join_at: Time,
    pub cpu: Option<f64>,
    pub memory: Option<Size>,
}

impl Default for WorkerGroup {
    fn default() -> WorkerGroup {
        WorkerGroup { count: 1, slots: None, speed: 1.0, rack: None, join_at: Time::ZERO, cpu: None, memory: None }
    }
}

/// What a task asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ResourceSpec {
    /// Cores.
    pub cpu: Option<f64>,
    pub memory: Option<Size>,
}
