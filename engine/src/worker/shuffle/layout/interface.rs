//! What every layout of shuffle files must answer.

use wavetank_sim::DiskOp;

use crate::environment::Environment;
use crate::history::AttemptRef;
use crate::message::Cx;
use crate::shuffle::MapStatus;
use crate::shuffle_file::ShuffleFile;
use crate::worker::shuffle::files::OutputFiles;

/// Where one attempt's output goes.
#[derive(Clone, Copy)]
pub struct Target {
    /// The file that the attempt writes.
    pub written: ShuffleFile,
    /// The name under which readers will find the output.
    pub public: ShuffleFile,
}

impl Target {
    /// A file that is written under its public name.
    pub fn in_place(file: ShuffleFile) -> Target {
        Target { written: file, public: file }
    }
}

/// An attempt calls `open`, `begin_append`, `commit` and `close` in this order. If it fails on the way, it calls one of
/// the two `revert` methods and then `close`. The defaults suit a file that belongs to one attempt alone.
pub trait FileLayout {
    fn open(&self, env: &Environment, who: AttemptRef, generation: u32, files: &mut OutputFiles, cx: &mut Cx)
    -> Target;

    /// Makes the file ready for the attempt's bytes, and returns the offset at which they will lie.
    fn begin_append(&self, _target: Target, _files: &OutputFiles, _cx: &mut Cx) -> usize {
        0
    }

    /// Called once the bytes are synced. Returns the output to register, and a last disk operation if it needs one.
    fn commit(
        &self,
        _target: Target,
        status: MapStatus,
        _files: &OutputFiles,
        _cx: &mut Cx,
    ) -> (MapStatus, Option<DiskOp<ShuffleFile>>) {
        (status, None)
    }

    /// The operation that takes back an append which was begun and not committed.
    fn revert_append(&self, target: Target, _files: &OutputFiles) -> DiskOp<ShuffleFile> {
        DiskOp::Delete(target.written)
    }

    /// The operation that cleans up after an attempt which failed before its append, or after its commit.
    fn revert_open(&self, target: Target) -> Option<DiskOp<ShuffleFile>> {
        Some(DiskOp::Delete(target.written))
    }

    fn close(&self, _target: Target, _files: &mut OutputFiles, _cx: &mut Cx) {}
}
