//! `epoch`: epochs rise within a term, no output is registered from before its worker's loss, and no attempt goes by locations that
//! were void before its set began. Neither a worker nor the store obeys a term older than one that it has seen.

use std::collections::BTreeMap;

use wavetank_engine::history::{AttemptRef, Claim};
use wavetank_engine::ids::{AttemptId, Epoch, WorkerId};
use wavetank_sim::{Fact, Incarnation, Term};

use super::{Check, World};
use crate::history::event::{Event, What};

#[derive(Default)]
pub(super) struct Epochs {
    current: Epoch,
    losses: BTreeMap<(WorkerId, Incarnation), Epoch>,
    /// The latest term that each worker has followed.
    terms: BTreeMap<WorkerId, Term>,
}

impl Epochs {
    fn observe_terms(&mut self, event: &Event, world: &World) -> Result<(), String> {
        match event.what {
            What::Fact(Fact::TermRaised { .. }) => (self.current, self.losses) = Default::default(),
            What::Fact(Fact::ObjectStored { ref key, .. } | Fact::ObjectRemoved { ref key })
                if let Some(term) = event.driver(world.setup)
                    && term < world.past.term =>
            {
                return Err(format!(
                    "the driver of term {} changed {key} in the store, which had seen term {}",
                    term.0, world.past.term.0
                ));
            }
            What::Claim(Claim::DriverFollowed { term }) if let Some(worker) = event.worker(world.setup) => {
                if let Some(seen) = self.terms.insert(worker, term).filter(|&seen| term < seen) {
                    return Err(format!(
                        "worker {} obeyed the driver of term {} after that of term {}",
                        worker.0, term.0, seen.0
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Check for Epochs {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        self.observe_terms(event, world)?;
        match event.claim() {
            Some(&Claim::EpochRaised { epoch }) if epoch <= self.current => {
                return Err(format!("the epoch went from {} to {}", self.current.0, epoch.0));
            }
            Some(&Claim::EpochRaised { epoch }) => self.current = epoch,
            Some(&Claim::SetSubmitted { vertex, set, epoch, .. }) if epoch != self.current => {
                let name = world.setup.graph.vertex_name(vertex);
                return Err(format!(
                    "the set {name}.{set} was stamped with epoch {} in epoch {}",
                    epoch.0, self.current.0
                ));
            }
            Some(&Claim::OutputsDisowned { worker, incarnation, epoch, .. }) => {
                _ = self.losses.insert((worker, incarnation), epoch)
            }
            Some(&Claim::OutputRegistered { who, incarnation, .. }) => {
                let stamp = world.past.attempt(who.attempt).stamp;
                if let Some(loss) = self.losses.get(&(who.worker, incarnation)).filter(|&&loss| stamp <= loss) {
                    return Err(format!(
                        "the output of {} was registered with epoch {}, though that worker's outputs were lost in epoch {}",
                        world.name(who),
                        stamp.0,
                        loss.0
                    ));
                }
            }
            Some(Claim::FetchFailed { who, failure }) => {
                failure.output.map_or(Ok(()), |output| was_valid(*who, output, world))?
            }
            Some(Claim::BlocksRead { who, blocks, .. }) => {
                blocks.iter().try_for_each(|block| was_valid(*who, block.output, world))?
            }
            _ => {}
        }
        Ok(())
    }
}

fn was_valid(reader: AttemptRef, output: AttemptId, world: &World) -> Result<(), String> {
    let stamp = world.past.attempt(reader.attempt).stamp;
    match world.past.find(output).and_then(|output| Some((output.who, output.loss?.1))) {
        Some((producer, lost)) if lost < stamp => Err(format!(
            "{}, of epoch {}, went to the output of {}, which the driver gave up in epoch {}",
            world.name(reader),
            stamp.0,
            world.name(producer),
            lost.0
        )),
        _ => Ok(()),
    }
}
