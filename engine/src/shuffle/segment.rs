//! The bytes that one attempt writes: an index, then its blocks.
//!
//! ```text
//! segment = count, count x (edge, consumer, end of its block), count x block
//! block   = checksum, records
//! ```
//! Numbers are little-endian `u32`. The checksum covers the block's address too, so that a damaged index cannot pass
//! one consumer's block to another.

use crate::ids::{EdgeId, TaskId};
use crate::record::Record;

const WORD: usize = 4;
const ENTRY: usize = 3 * WORD;

pub struct Block {
    pub edge: EdgeId,
    pub consumer: TaskId,
    pub bytes: Vec<u8>,
}

fn checksum(producer: TaskId, edge: EdgeId, consumer: TaskId, payload: &[u8]) -> [u8; WORD] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update([producer.0, edge.0, consumer.0].map(u32::to_le_bytes).as_flattened());
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}

impl Block {
    pub fn new(producer: TaskId, edge: EdgeId, consumer: TaskId, records: &[Record]) -> Block {
        let payload = Record::encode(records);
        Block { edge, consumer, bytes: [&checksum(producer, edge, consumer, &payload), &payload[..]].concat() }
    }

    pub fn is_intact(&self, producer: TaskId) -> bool {
        let parts = self.bytes.split_first_chunk();
        parts.is_some_and(|(stated, payload)| *stated == checksum(producer, self.edge, self.consumer, payload))
    }

    pub fn records(&self) -> Option<Vec<Record>> {
        Record::decode(self.bytes.get(WORD..)?)
    }
}

/// `blocks` must be sorted by edge and consumer.
pub fn assemble(blocks: &[Block]) -> Vec<u8> {
    let mut segment = (blocks.len() as u32).to_le_bytes().to_vec();
    let mut end = 0;
    for block in blocks {
        end += block.bytes.len() as u32;
        segment.extend([block.edge.0, block.consumer.0, end].map(u32::to_le_bytes).as_flattened());
    }
    for block in blocks {
        segment.extend(&block.bytes);
    }
    segment
}

/// `None` if the index does not lead to such a block.
pub fn find(segment: &[u8], edge: EdgeId, consumer: TaskId) -> Option<&[u8]> {
    let (count, rest) = segment.split_first_chunk()?;
    let (index, blocks) = rest.split_at_checked(u32::from_le_bytes(*count) as usize * ENTRY)?;
    let entries = index.as_chunks::<WORD>().0.as_chunks::<3>().0;
    let fields = |entry: &[[u8; WORD]; 3]| entry.map(u32::from_le_bytes);
    let position = entries.binary_search_by(|entry| fields(entry)[..2].cmp(&[edge.0, consumer.0])).ok()?;
    let start = position.checked_sub(1).map_or(0, |before| fields(&entries[before])[2]);
    blocks.get(start as usize..fields(&entries[position])[2] as usize)
}
