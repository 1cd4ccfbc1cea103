//! The `block` check: every shuffle block that a reader accepts is what one attempt wrote in full.

use std::collections::BTreeSet;

use wavetank_engine::history::Claim;
use wavetank_sim::stable_hash;

use super::interface::{Check, Verdict};
use super::world::World;
use crate::history::Event;

#[derive(Default)]
pub(super) struct BlockCheck {
    /// A hash of each block's producer, edge, consumer and bytes.
    written: BTreeSet<u64>,
    has_judged: bool,
}

impl Check for BlockCheck {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        match event.claim() {
            Some(Claim::ShuffleCommitted { who, blocks }) => {
                self.written.extend(
                    blocks.iter().map(|block| stable_hash(&(who.task, block.edge, block.consumer, block.fingerprint))),
                );
            }
            Some(Claim::BlocksRead { who, edge, blocks }) => {
                self.has_judged = true;
                for block in blocks {
                    let producer = world.state.attempt(block.output).who;
                    if !self.written.contains(&stable_hash(&(producer.task, edge, who.task, block.fingerprint))) {
                        return Err(format!(
                            "{} accepted a block from {} that no attempt of that task wrote",
                            world.name(*who),
                            world.name(producer)
                        ));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, _: &World) -> Verdict {
        if self.has_judged { Verdict::Held } else { Verdict::Skipped("no block was read".into()) }
    }
}
