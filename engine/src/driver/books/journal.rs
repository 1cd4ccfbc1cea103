//! What the driver keeps in the store, which is all that the next driver will know: how each job stands, and its last
//! completed checkpoint. The driver acts on an entry only once the store has it.

use std::collections::{BTreeMap, VecDeque};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wavetank_sim::{Store, StoreOp};

use crate::history::JobOutcome;
use crate::ids::{AttemptId, JobId, TaskId, VertexId};

/// Times are in nanoseconds.
#[derive(Serialize, Deserialize)]
pub enum Standing {
    /// Every task has finished. Each sink is to commit the job with these generations.
    Committing {
        generations: BTreeMap<VertexId, Vec<u32>>,
        outcome: JobOutcome,
    },
    Ended {
        outcome: JobOutcome,
        at: u64,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: u64,
    /// When the stream's first record was due.
    pub origin: u64,
    pub is_stopping: bool,
    /// A task without one has not taken part in any checkpoint yet.
    pub handles: BTreeMap<TaskId, Handle>,
}

/// Where a task's state lies, and the splits that the driver had given it by then.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handle {
    pub checkpoint: u64,
    pub attempt: AttemptId,
    pub splits: Vec<u32>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Entry {
    Standing(Standing),
    Checkpoint(Checkpoint),
}

/// Each job's entries that are not yet confirmed. They go one at a time, so that none overtakes another.
#[derive(Default)]
pub struct Journal(BTreeMap<JobId, VecDeque<Entry>>);

impl Journal {
    pub fn standing(store: &Store, job: JobId) -> Option<Standing> {
        read(store, &key(job, "standing"))
    }

    pub fn checkpoint(store: &Store, job: JobId) -> Option<Checkpoint> {
        read(store, &key(job, "checkpoint"))
    }

    /// Returns whether it is the first in its job's line.
    pub fn push(&mut self, job: JobId, entry: Entry) -> bool {
        let line = self.0.entry(job).or_default();
        line.push_back(entry);
        line.len() == 1
    }

    /// The operation that writes the job's first entry.
    pub fn next_write(&self, job: JobId) -> Option<StoreOp> {
        let entry = self.0.get(&job)?.front()?;
        let key = key(job, if let Entry::Standing(_) = entry { "standing" } else { "checkpoint" });
        Some(StoreOp::Put { key, bytes: serde_json::to_vec(entry).expect("it is plain data"), origin: u32::MAX.into() })
    }

    pub fn confirm(&mut self, job: JobId) -> Entry {
        self.0.get_mut(&job).and_then(VecDeque::pop_front).expect("a reply answers an entry")
    }
}

fn key(job: JobId, name: &str) -> String {
    format!("_jobs/{}/{name}", job.0)
}

fn read<T: DeserializeOwned>(store: &Store, key: &str) -> Option<T> {
    store.get(key).map(|object| serde_json::from_slice(&object.bytes).expect("only drivers write the journal"))
}
