//! The map status: where an output lies, and roughly how large its blocks are.

use std::ops::Range;
use std::rc::Rc;

use wavetank_sim::Incarnation;

use crate::history::AttemptRef;
use crate::ids::{AttemptId, EdgeId, TaskId};
use crate::shuffle_file::ShuffleFile;

const SIZE_BASE: f64 = 1.1;

/// A size in one byte, rounded up by at most a tenth, as Spark's `MapStatus` holds it. Only 0 gives 0.
pub fn compress_size(size: u64) -> u8 {
    match size {
        0 | 1 => size as u8,
        _ => (libm::log(size as f64) / libm::log(SIZE_BASE)).ceil() as u8,
    }
}

pub fn decompress_size(byte: u8) -> u64 {
    if byte == 0 { 0 } else { libm::pow(SIZE_BASE, byte.into()) as u64 }
}

/// All blocking output of one attempt.
#[derive(Clone)]
pub struct MapStatus {
    pub who: AttemptRef,
    pub incarnation: Incarnation,
    /// The attempt that wrote the bytes. It differs from `who` if that adopted an existing file.
    pub origin: AttemptId,
    pub file: ShuffleFile,
    pub segment: Range<usize>,
    /// The compressed sizes of the blocks that hold records, sorted. The others' sizes follow from the cost model.
    pub sizes: Rc<[(EdgeId, TaskId, u8)]>,
}

impl MapStatus {
    /// Compressed, and 0 if the block holds no records.
    pub fn size_of(&self, edge: EdgeId, consumer: TaskId) -> u8 {
        let found = self.sizes.binary_search_by_key(&(edge, consumer), |&(edge, consumer, _)| (edge, consumer));
        found.map_or(0, |position| self.sizes[position].2)
    }
}
