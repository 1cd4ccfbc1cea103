//! All attempts of a task on one worker share a file name.
//!
//! Two of them can run at once, and the second must not damage a file that readers already rely on (SPARK-8029). So
//! each writes a temporary file. The first to finish renames it, and a later one adopts that output and deletes its own.

use wavetank_sim::DiskOp;

use super::interface::{FileLayout, Target};
use crate::environment::Environment;
use crate::history::{AttemptRef, Claim};
use crate::message::Cx;
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::shuffle::MapStatus;
use crate::shuffle_file::{FileName, ShuffleFile};
use crate::worker::shuffle::files::OutputFiles;

pub struct PerPartition;

impl FileLayout for PerPartition {
    fn open(&self, env: &Environment, who: AttemptRef, generation: u32, _: &mut OutputFiles, _: &mut Cx) -> Target {
        let public = ShuffleFile { worker: who.worker, name: FileName::Partition { task: who.task, generation } };
        if env.on(Safeguard::PublishByRename) {
            Target { written: ShuffleFile { worker: who.worker, name: FileName::Temporary(who.attempt) }, public }
        } else {
            Target::in_place(public)
        }
    }

    fn begin_append(&self, target: Target, _: &OutputFiles, cx: &mut Cx) -> usize {
        // Another attempt may have written under the public name already.
        if target.written == target.public {
            cx.disk_op(DiskOp::Delete(target.public), None);
        }
        0
    }

    fn commit(
        &self,
        target: Target,
        status: MapStatus,
        files: &OutputFiles,
        cx: &mut Cx,
    ) -> (MapStatus, Option<DiskOp<ShuffleFile>>) {
        if target.written == target.public {
            return (status, None);
        }
        let Some(existing) = files.last_output_in(target.public) else {
            return (status, Some(DiskOp::Rename { from: target.written, to: target.public }));
        };
        cx.record(Claim::Probe { probe: Probe::EXISTING_OUTPUT_ADOPTED });
        let adopted = MapStatus { who: status.who, incarnation: status.incarnation, ..existing.clone() };
        (adopted, Some(DiskOp::Delete(target.written)))
    }
}
