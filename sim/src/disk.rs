//! Disks. Operations run one at a time, in order, and take effect when they finish. Reads are immediate.

use std::collections::{BTreeMap, VecDeque};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::Fact;
use crate::process::NodeId;
use crate::random::Stream;
use crate::size::{Bandwidth, Size};
use crate::time::Time;

/// The speed and the size of each host's disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DiskConfig {
    /// Of every operation.
    pub latency: Time,
    pub bandwidth: Bandwidth,
    pub capacity: Size,
}

impl Default for DiskConfig {
    fn default() -> DiskConfig {
        DiskConfig {
            latency: Time::from_micros(100),
            bandwidth: Bandwidth::megabytes_per_second(500),
            capacity: Size::LARGEST,
        }
    }
}

/// What a process can ask of its host's disk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DiskOp<F> {
    /// Creates the file if need be. `size` is what the bytes stand for, in time and in space.
    Append {
        path: F,
        bytes: Vec<u8>,
        size: u64,
    },
    /// Makes all that was appended survive a crash.
    Sync(F),
    Truncate {
        path: F,
        length: usize,
    },
    /// Replaces `to` atomically.
    Rename {
        from: F,
        to: F,
    },
    /// Succeeds also if there is no such file.
    Delete(F),
}

/// Why a disk operation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DiskError {
    #[error("the disk is full")]
    Full = 0,
    #[error("the write stopped part-way")]
    Interrupted = 1,
    #[error("the file is gone")]
    NotFound = 2,
}

struct File {
    bytes: Vec<u8>,
    synced: usize,
    size: u64,
    writer: NodeId,
}

impl File {
    /// Returns the space set free.
    fn truncate(&mut self, length: usize) -> u64 {
        if length >= self.bytes.len() {
            return 0;
        }
        let freed = self.size - share(self.size, length, self.bytes.len());
        self.size -= freed;
        self.bytes.truncate(length);
        self.synced = self.synced.min(length);
        freed
    }
}

fn share(size: u64, part: usize, whole: usize) -> u64 {
    if part == whole { size } else { (u128::from(size) * part as u128 / whole as u128) as u64 }
}

pub(crate) struct Request<F, T> {
    pub node: NodeId,
    pub op: DiskOp<F>,
    pub token: Option<T>,
    pub will_fail: bool,
}

/// The files of one host.
pub struct Disk<F, T> {
    files: BTreeMap<F, File>,
    used: u64,
    free_at: Time,
    /// `None` is the place of a request whose process has died.
    requests: VecDeque<Option<Request<F, T>>>,
    pub(crate) full: bool,
    damage: Stream,
}

impl<F: Ord + Clone, T> Disk<F, T> {
    pub(crate) fn new(damage: Stream) -> Self {
        Disk { files: BTreeMap::new(), used: 0, free_at: Time::ZERO, requests: VecDeque::new(), full: false, damage }
    }

    pub fn read(&self, path: &F) -> Option<&[u8]> {
        self.files.get(path).map(|file| file.bytes.as_slice())
    }

    pub fn paths(&self) -> impl Iterator<Item = &F> {
        self.files.keys()
    }

    /// Queues a request and says when it finishes.
    pub(crate) fn submit(&mut self, now: Time, config: &DiskConfig, request: Request<F, T>) -> Time {
        self.free_at = self.free_at.max(now) + config.latency;
        if let DiskOp::Append { size, .. } = request.op {
            self.free_at += config.bandwidth.time_for(size);
        }
        self.requests.push_back(Some(request));
        self.free_at
    }

    /// Carries out the oldest request.
    pub(crate) fn complete(
        &mut self,
        config: &DiskConfig,
        mut record: impl FnMut(NodeId, Fact),
    ) -> Option<(NodeId, T, Result<(), DiskError>)> {
        let Request { node, op, token, will_fail } = self.requests.pop_front()??;
        let result = match op {
            DiskOp::Append { path, bytes, size } => {
                let room = if self.full { 0 } else { config.capacity.0.saturating_sub(self.used) };
                let (written, result) = if self.full || size > room {
                    ((bytes.len() as f64 * room as f64 / size as f64) as usize, Err(DiskError::Full))
                } else if will_fail {
                    (self.damage.below(bytes.len() as u64) as usize, Err(DiskError::Interrupted))
                } else {
                    (bytes.len(), Ok(()))
                };
                self.append(node, path, &bytes[..written], share(size, written, bytes.len()).min(room));
                if result.is_err() {
                    record(node, Fact::WriteFailed { written: written as u64, wanted: bytes.len() as u64 });
                }
                result
            }
            DiskOp::Sync(path) => self.sync(&path),
            DiskOp::Truncate { path, length } => self.truncate(&path, length),
            DiskOp::Rename { from, to } => self.rename(&from, to),
            DiskOp::Delete(path) => {
                self.remove(&path);
                Ok(())
            }
        };
        Some((node, token?, result))
    }

    fn sync(&mut self, path: &F) -> Result<(), DiskError> {
        let file = self.files.get_mut(path).ok_or(DiskError::NotFound)?;
        file.synced = file.bytes.len();
        Ok(())
    }

    fn truncate(&mut self, path: &F, length: usize) -> Result<(), DiskError> {
        let file = self.files.get_mut(path).ok_or(DiskError::NotFound)?;
        self.used -= file.truncate(length);
        Ok(())
    }

    fn rename(&mut self, from: &F, to: F) -> Result<(), DiskError> {
        let file = self.files.remove(from).ok_or(DiskError::NotFound)?;
        self.remove(&to);
        self.files.insert(to, file);
        Ok(())
    }

    fn append(&mut self, writer: NodeId, path: F, bytes: &[u8], size: u64) {
        let file = self.files.entry(path).or_insert(File { bytes: Vec::new(), synced: 0, size: 0, writer });
        file.bytes.extend_from_slice(bytes);
        file.size += size;
        file.writer = writer;
        self.used += size;
    }

    pub(crate) fn remove(&mut self, path: &F) -> bool {
        let Some(file) = self.files.remove(path) else { return false };
        self.used -= file.size;
        true
    }

    /// Makes the append to this file fail, if one is under way.
    pub(crate) fn fail_write(&mut self, file: &F) -> bool {
        let is_its_append = |request: &&mut Request<F, T>| {
            !request.will_fail && matches!(&request.op, DiskOp::Append { path, .. } if path == file)
        };
        let Some(request) = self.requests.iter_mut().rev().flatten().find(is_its_append) else { return false };
        request.will_fail = true;
        true
    }

    /// Flips one bit, if the file has any.
    pub(crate) fn corrupt(&mut self, path: &F) -> bool {
        let Some(file) = self.files.get_mut(path) else { return false };
        if file.bytes.is_empty() {
            return false;
        }
        let bit = self.damage.below(file.bytes.len() as u64 * 8) as usize;
        file.bytes[bit / 8] ^= 1 << (bit % 8);
        true
    }

    /// Forgets a dead process's requests, and keeps only a prefix of whatever it had not synced.
    pub(crate) fn tear(&mut self, node: NodeId, mut record: impl FnMut(Fact)) {
        for position in 0..self.requests.len() {
            let request = self.requests[position].take_if(|request| request.node == node);
            // Only the first request has begun.
            if position == 0
                && let Some(Request { op: DiskOp::Append { path, bytes, size }, .. }) = request
            {
                self.append(node, path, &bytes, size);
            }
        }
        for file in self.files.values_mut().filter(|file| file.writer == node && file.synced < file.bytes.len()) {
            let unsynced = (file.bytes.len() - file.synced) as u64;
            let kept = self.damage.below(unsynced);
            self.used -= file.truncate(file.synced + kept as usize);
            file.synced = file.bytes.len();
            record(Fact::FileTorn { kept, unsynced });
        }
    }
}
