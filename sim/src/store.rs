//! The shared store: durable, reachable from every host, and atomic in each operation. Reads are immediate.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::distribution::Distribution;
use crate::history::Fact;
use crate::process::Term;
use crate::time::Time;

/// The speed of the shared store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct StoreConfig {
    /// One way: an operation takes it once to be applied and once more to be confirmed.
    pub latency: Distribution,
    /// How long a caller waits for a lost reply.
    pub timeout: Time,
}

impl Default for StoreConfig {
    fn default() -> StoreConfig {
        let latency = Distribution::uniform(Time::from_millis(1), Time::from_millis(5));
        StoreConfig { latency, timeout: Time::from_secs(1) }
    }
}

/// What the store holds under one key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Object {
    pub bytes: Vec<u8>,
    /// Who wrote it last, in the writer's own terms. It survives a rename.
    pub origin: u64,
}

/// What a process can ask of the shared store.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StoreOp {
    Put {
        key: String,
        bytes: Vec<u8>,
        origin: u64,
    },
    /// Creates the object if need be.
    Append {
        key: String,
        bytes: Vec<u8>,
        origin: u64,
    },
    /// Replaces `to`.
    Rename {
        from: String,
        to: String,
    },
    /// Gives every key under the prefix `from` the prefix `to`, unless that key is taken. Safe to repeat.
    Promote {
        from: String,
        to: String,
    },
    /// Succeeds also if there is no such object.
    Delete {
        key: String,
    },
    DeleteAll {
        prefix: String,
    },
}

impl StoreOp {
    /// What the operation does, and the key or prefix that it writes or deletes.
    pub(crate) fn name_and_key(&self) -> (&'static str, Arc<str>) {
        let (name, key) = match self {
            StoreOp::Put { key, .. } => ("put", key),
            StoreOp::Append { key, .. } => ("append", key),
            StoreOp::Rename { to, .. } => ("rename", to),
            StoreOp::Promote { to, .. } => ("promote", to),
            StoreOp::Delete { key } => ("delete", key),
            StoreOp::DeleteAll { prefix } => ("delete-all", prefix),
        };
        (name, key.as_str().into())
    }
}

/// Why a store operation gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StoreError {
    #[error("the store has no such object")]
    NotFound = 0,
    /// The operation may well have been applied.
    #[error("the store did not reply")]
    TimedOut = 1,
    /// The operation was not applied.
    #[error("the store has seen a later term")]
    Fenced = 2,
}

/// Objects that all nodes share, and that outlive them all.
#[derive(Debug, Default)]
pub struct Store {
    objects: BTreeMap<Arc<str>, Object>,
    term: Term,
}

impl Store {
    /// The latest term that an operation has carried.
    pub fn term(&self) -> Term {
        self.term
    }

    /// Whether the store is as the operation would leave it. That settles a lost reply, except for an append.
    pub fn shows(&self, op: &StoreOp) -> bool {
        match op {
            StoreOp::Put { key, bytes, .. } => self.get(key).is_some_and(|object| object.bytes == *bytes),
            StoreOp::Append { .. } => false,
            StoreOp::Rename { from: key, .. } | StoreOp::Delete { key } => self.get(key).is_none(),
            StoreOp::Promote { from: prefix, .. } | StoreOp::DeleteAll { prefix } => self.list(prefix).next().is_none(),
        }
    }

    pub(crate) fn admit(&mut self, term: Term, record: &mut impl FnMut(Fact)) -> Result<(), StoreError> {
        if term < self.term {
            record(Fact::StoreRefused { term });
            return Err(StoreError::Fenced);
        }
        if term > self.term {
            self.term = term;
            record(Fact::TermRaised { term });
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&Object> {
        self.objects.get(key)
    }

    /// The objects whose keys start with `prefix`, in order.
    pub fn list<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a Arc<str>, &'a Object)> {
        let from_prefix = self.objects.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.take_while(move |(key, _)| key.starts_with(prefix))
    }

    pub(crate) fn apply(&mut self, op: StoreOp, record: &mut impl FnMut(Fact)) -> Result<(), StoreError> {
        match op {
            StoreOp::Put { key, bytes, origin } => self.insert(&key, Object { bytes, origin }, record),
            StoreOp::Append { key, bytes, origin } => {
                let mut whole = self.objects.remove(key.as_str()).map_or(Vec::new(), |object| object.bytes);
                whole.extend(bytes);
                self.insert(&key, Object { bytes: whole, origin }, record);
            }
            StoreOp::Rename { from, to } => {
                let object = self.remove(&from, record).ok_or(StoreError::NotFound)?;
                self.insert(&to, object, record);
            }
            StoreOp::Promote { from, to } => {
                for key in self.keys(&from) {
                    let target = format!("{to}{}", &key[from.len()..]);
                    if self.get(&target).is_none() {
                        self.apply(StoreOp::Rename { from: key.to_string(), to: target }, record)?;
                    }
                }
            }
            StoreOp::Delete { key } => {
                self.remove(&key, record);
            }
            StoreOp::DeleteAll { prefix } => {
                for key in self.keys(&prefix) {
                    self.remove(&key, record);
                }
            }
        }
        Ok(())
    }

    fn keys(&self, prefix: &str) -> Vec<Arc<str>> {
        self.list(prefix).map(|(key, _)| key.clone()).collect()
    }

    fn insert(&mut self, key: &str, object: Object, record: &mut impl FnMut(Fact)) {
        let key = Arc::<str>::from(key);
        record(Fact::ObjectStored { key: key.clone(), origin: object.origin });
        self.objects.insert(key, object);
    }

    fn remove(&mut self, key: &str, record: &mut impl FnMut(Fact)) -> Option<Object> {
        let (key, object) = self.objects.remove_entry(key)?;
        record(Fact::ObjectRemoved { key });
        Some(object)
    }
}
