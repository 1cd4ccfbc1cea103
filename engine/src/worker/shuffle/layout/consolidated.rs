//! The tasks of a vertex append to a pool of shared files, and each file has one writer at a time.
//!
//! An output is found by its offset, so a file must end exactly where its last committed output does before the next
//! append. A failed attempt therefore truncates the file, and so does the first writer after a crash (SPARK-7308).
//!
//! A reader may hold a location long after its output was released. If the file were then made again under the same
//! name, the reader would find another attempt's bytes at that offset. So a file is named after the attempt that
//! creates it, and no name is used twice.

use wavetank_sim::DiskOp;

use super::interface::{FileLayout, Target};
use crate::environment::Environment;
use crate::history::{AttemptRef, Claim};
use crate::message::Cx;
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::shuffle_file::{FileName, ShuffleFile};
use crate::worker::shuffle::files::{OutputFiles, Tail};

pub struct Consolidated;

impl FileLayout for Consolidated {
    fn open(&self, env: &Environment, who: AttemptRef, _: u32, files: &mut OutputFiles, cx: &mut Cx) -> Target {
        let vertex = env.graph.vertex_id(who.task);
        let named = |number| ShuffleFile { worker: who.worker, name: FileName::Shared { vertex, number } };
        let file = files.first_available(named(0)..=named(u32::MAX), cx).unwrap_or(named(who.attempt.0));
        if files.check_out(file) == Tail::MaybeTorn && env.on(Safeguard::TruncateOnReopen) {
            cx.record(Claim::Probe { probe: Probe::SHARED_FILE_REOPENED });
            cx.disk_op(truncate_to_last_commit(file, files), None);
        }
        Target::in_place(file)
    }

    fn begin_append(&self, target: Target, files: &OutputFiles, _: &mut Cx) -> usize {
        files.committed_length(target.written)
    }

    fn revert_append(&self, target: Target, files: &OutputFiles) -> DiskOp<ShuffleFile> {
        truncate_to_last_commit(target.written, files)
    }

    fn revert_open(&self, _: Target) -> Option<DiskOp<ShuffleFile>> {
        None
    }

    fn close(&self, target: Target, files: &mut OutputFiles, cx: &mut Cx) {
        files.check_in(target.written, cx);
    }
}

fn truncate_to_last_commit(path: ShuffleFile, files: &OutputFiles) -> DiskOp<ShuffleFile> {
    DiskOp::Truncate { path, length: files.committed_length(path) }
}
