//! Where the outputs on one edge lie. All consumers of an all-to-all edge share one listing, and each finds its own
//! blocks in it without looking at every producer.

use std::ops::Range;
use std::rc::Rc;

use wavetank_sim::Peer;

use super::status::MapStatus;
use crate::environment::Environment;
use crate::history::Origins;
use crate::ids::{EdgeId, TaskId};

pub struct Listing {
    /// Sorted by server.
    pub outputs: Vec<Rc<MapStatus>>,
    pub origins: Origins,
    /// The processes that serve the outputs, sorted.
    pub servers: Rc<[Peer]>,
    /// Where each server's outputs start, and where the last one's end.
    starts: Vec<usize>,
    /// Each block that holds records, as its consumer and an index into `outputs`. Sorted.
    blocks: Vec<(TaskId, u32)>,
}

impl Listing {
    pub fn new(env: &Environment, edge: EdgeId, mut outputs: Vec<Rc<MapStatus>>) -> Listing {
        let origins = outputs.iter().map(|status| status.origin).collect();
        let storage = env.settings.shuffle_storage();
        let server = |status: &Rc<MapStatus>| storage.server(env.cluster, status.who.worker, status.incarnation);
        outputs.sort_by_key(server);
        let mut servers = Vec::new();
        let mut starts = vec![0];
        for served in outputs.chunk_by(|one, other| server(one) == server(other)) {
            starts.push(starts[servers.len()] + served.len());
            servers.push(server(&served[0]));
        }
        let mut blocks = Vec::new();
        for (index, status) in (0..).zip(&outputs) {
            for &(block_edge, consumer, _) in status.sizes.iter() {
                if block_edge == edge {
                    blocks.push((consumer, index));
                }
            }
        }
        blocks.sort();
        Listing { outputs, origins, servers: servers.into(), starts, blocks }
    }

    /// The indices of one server's outputs.
    pub fn served_by(&self, server: usize) -> Range<usize> {
        self.starts[server]..self.starts[server + 1]
    }

    pub fn server_of(&self, output: usize) -> usize {
        self.starts.partition_point(|&start| start <= output) - 1
    }

    /// The indices of the outputs that hold records for `consumer`, ascending.
    pub fn with_records_for(&self, consumer: TaskId) -> impl Iterator<Item = usize> {
        let from_consumer = &self.blocks[self.blocks.partition_point(|block| block.0 < consumer)..];
        from_consumer.iter().take_while(move |block| block.0 == consumer).map(|block| block.1 as usize)
    }
}
