//! A worker's shuffle files, in each of the three layouts.

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use wavetank_sim::{DiskOp, stable_hash};

use crate::environment::Environment;
use crate::history::{AttemptRef, BlockWritten, Claim};
use crate::ids::{AttemptId, WorkerId};
use crate::message::{Cx, Hold, Token};
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::settings::ShuffleFiles;
use crate::shuffle::segment::{self, Block};
use crate::shuffle::{MapStatus, compress_size};
use crate::shuffle_file::{FileName, ShuffleFile};

/// One attempt's writers, and what they have written.
pub(super) struct Lease {
    who: AttemptRef,
    pub file: ShuffleFile,
    /// The name under which readers will find the file.
    public: ShuffleFile,
    writers: u32,
    written: Option<(MapStatus, Vec<BlockWritten>)>,
}

/// A file that holds committed output, or a shared one that is being written.
#[derive(Default)]
struct File {
    /// The last output committed to it. Appends go after that.
    last: Option<Rc<MapStatus>>,
    outputs: u32,
    is_leased: bool,
    /// An earlier incarnation wrote it, and may have left a torn tail.
    is_inherited: bool,
}

impl File {
    fn committed(&self) -> usize {
        self.last.as_ref().map_or(0, |last| last.segment.end)
    }
}

#[derive(Default)]
pub(super) struct Files {
    files: BTreeMap<ShuffleFile, File>,
    outputs: BTreeMap<AttemptId, Rc<MapStatus>>,
}

fn is_shared(file: ShuffleFile) -> bool {
    matches!(file.name, FileName::Shared { .. })
}

impl Files {
    /// Takes over the outputs that earlier incarnations left and that still count, and deletes all else of theirs.
    pub fn keep_only(&mut self, outputs: &[Rc<MapStatus>], env: &Environment, worker: WorkerId, cx: &mut Cx) {
        for status in outputs {
            self.add_output(status.clone()).is_inherited = true;
        }
        let on_disk = cx.disk().paths().filter(|file| file.worker == worker);
        let leftovers: Vec<_> = on_disk.filter(|file| !self.files.contains_key(file)).copied().collect();
        leftovers.into_iter().for_each(|file| cx.disk_op(DiskOp::Delete(file), None));
        if env.settings.shuffle_storage().outlives_worker() && !outputs.is_empty() {
            cx.record(Claim::Probe { probe: Probe::OUTPUT_OUTLIVED_WORKER });
        }
    }

    pub fn acquire_writers(&mut self, who: AttemptRef, generation: u32, env: &Environment, cx: &mut Cx) -> Lease {
        let named = |name| ShuffleFile { worker: who.worker, name };
        let public = match env.settings.shuffle_files {
            ShuffleFiles::PerAttempt => named(FileName::Attempt(who.attempt)),
            ShuffleFiles::PerPartition => named(FileName::Partition { task: who.task, generation }),
            ShuffleFiles::Consolidated => {
                let mut pool =
                    (0..).map(|number| named(FileName::Shared { vertex: env.graph.vertex_id(who.task), number }));
                // A replacement inherits outputs whose file is gone. What it appended there would not lie where it says.
                let is_gone = |name, file: &File| file.is_inherited && cx.disk().read(&name).is_none();
                let free =
                    pool.find(|name| !self.files.get(name).is_some_and(|file| file.is_leased || is_gone(*name, file)));
                self.open_shared(free.expect("the pool has no end"), env, cx)
            }
        };
        let is_private = env.settings.shuffle_files == ShuffleFiles::PerPartition && env.on(Safeguard::PublishByRename);
        let file = if is_private { named(FileName::Temporary(who.attempt)) } else { public };
        let edges = env.graph.blocking(&env.graph.vertex(who.task).outputs);
        let writers = edges.map(|edge| env.graph.consumers(edge, who.task).len() as u32).fold(0, u32::saturating_add);
        cx.acquire(Hold::Writers(who.task), writers);
        Lease { who, file, public, writers, written: None }
    }

    fn open_shared(&mut self, name: ShuffleFile, env: &Environment, cx: &mut Cx) -> ShuffleFile {
        let file = self.files.entry(name).or_default();
        file.is_leased = true;
        if mem::take(&mut file.is_inherited) && env.on(Safeguard::TruncateOnReopen) {
            cx.record(Claim::Probe { probe: Probe::SHARED_FILE_REOPENED });
            cx.disk_op(DiskOp::Truncate { path: name, length: file.committed() }, None);
        }
        name
    }

    /// Begins the write, and returns how many bytes it stands for.
    pub fn append(&mut self, lease: &mut Lease, blocks: &[Block], env: &Environment, cx: &mut Cx) -> u64 {
        let (who, path, bytes) = (lease.who, lease.file, segment::assemble(blocks));
        let vertex = env.graph.vertex(who.task);
        let edges = env.graph.blocking(&vertex.outputs).count() as u64;
        let size = vertex.cost.output_size.saturating_mul(edges).saturating_add(bytes.len() as u64);
        let size_of =
            |block: &Block| compress_size(block.bytes.len() as u64 + env.graph.virtual_block_size(block.edge));
        let start = if is_shared(path) { self.files[&path].committed() } else { 0 };
        let status = MapStatus {
            who,
            incarnation: cx.incarnation(),
            origin: who.attempt,
            file: lease.public,
            segment: start..start + bytes.len(),
            sizes: blocks.iter().map(|block| (block.edge, block.consumer, size_of(block))).collect(),
        };
        let describe = |Block { edge, consumer, bytes }: &Block| BlockWritten {
            edge: *edge,
            consumer: *consumer,
            fingerprint: stable_hash(bytes),
        };
        lease.written = Some((status, blocks.iter().map(describe).collect()));
        // Only a name that all attempts of the task use can be taken already.
        if matches!(path.name, FileName::Partition { .. }) {
            cx.disk_op(DiskOp::Delete(path), None);
        }
        cx.record(Claim::ShuffleWrite { who, file: path, bytes: size });
        cx.disk_op(DiskOp::Append { path, bytes, size }, Some(Token::Written(who.attempt)));
        size
    }

    /// Makes the synced write an output. Returns the operation that publishes it, if it needs one.
    pub fn commit(&mut self, lease: &mut Lease, cx: &mut Cx) -> Option<DiskOp<ShuffleFile>> {
        let (status, blocks) = lease.written.take().expect("it has appended");
        cx.record(Claim::ShuffleCommitted { who: lease.who, blocks });
        let existing = self.files.get(&lease.public).and_then(|file| file.last.as_deref());
        let (status, publish) = match existing {
            _ if lease.file == lease.public => (status, None),
            None => (status, Some(DiskOp::Rename { from: lease.file, to: lease.public })),
            Some(existing) => {
                cx.record(Claim::Probe { probe: Probe::EXISTING_OUTPUT_ADOPTED });
                let adopted = MapStatus { who: status.who, incarnation: status.incarnation, ..existing.clone() };
                (adopted, Some(DiskOp::Delete(lease.file)))
            }
        };
        self.add_output(Rc::new(status));
        publish
    }

    fn add_output(&mut self, status: Rc<MapStatus>) -> &mut File {
        self.outputs.insert(status.who.attempt, status.clone());
        let file = self.files.entry(status.file).or_default();
        file.outputs += 1;
        if status.segment.end >= file.committed() {
            file.last = Some(status);
        }
        file
    }

    pub fn status_of(&self, attempt: AttemptId) -> Rc<MapStatus> {
        self.outputs[&attempt].clone()
    }

    /// Takes back what the lease has written. Returns whether [`Token::Reverted`] will tell when that is done.
    pub fn revert(&self, lease: &Lease, cx: &mut Cx) -> bool {
        let path = lease.file;
        let undo = match is_shared(path) {
            true if lease.written.is_none() => return false,
            true => DiskOp::Truncate { path, length: self.files[&path].committed() },
            false => DiskOp::Delete(path),
        };
        if lease.written.is_some() {
            cx.record(Claim::WriteReverted { who: lease.who, file: path });
        }
        cx.disk_op(undo, Some(Token::Reverted(lease.who.attempt)));
        true
    }

    pub fn release_writers(&mut self, lease: &Lease, cx: &mut Cx) {
        cx.release(Hold::Writers(lease.who.task), lease.writers);
        if is_shared(lease.file) {
            self.change(lease.file, |file| file.is_leased = false, cx);
        }
    }

    pub fn release_output(&mut self, attempt: AttemptId, cx: &mut Cx) {
        if let Some(status) = self.outputs.remove(&attempt) {
            self.change(status.file, |file| file.outputs -= 1, cx);
        }
    }

    /// Deletes the file if nobody needs it after the change.
    fn change(&mut self, name: ShuffleFile, change: impl FnOnce(&mut File), cx: &mut Cx) {
        let file = self.files.get_mut(&name).expect("it is in use");
        change(file);
        if file.outputs == 0 && !file.is_leased {
            self.files.remove(&name);
            cx.disk_op(DiskOp::Delete(name), None);
        }
    }
}
