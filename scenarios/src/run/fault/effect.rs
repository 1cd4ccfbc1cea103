//! What lasts of a fault until it is lifted. Faults may overlap, so an effect ends only with the last one that has it.

use wavetank_engine::Wire;
use wavetank_sim::{ConditionId, HostId, NodeId, Simulation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    Down(NodeId),
    Paused(NodeId),
    Slow(NodeId, f64),
    DiskFull(HostId),
    Network(ConditionId),
}

#[derive(Default)]
pub(super) struct Effects(Vec<Effect>);

impl Effects {
    pub fn add(&mut self, effect: Effect, sim: &mut Simulation<Wire>) {
        self.0.push(effect);
        match effect {
            Effect::Paused(node) => _ = sim.pause(node),
            Effect::Slow(node, _) => sim.slow(node, self.slowdown(node)),
            Effect::DiskFull(host) => sim.set_disk_full(host, true),
            // These exist only once they have been brought about.
            Effect::Down(_) | Effect::Network(_) => {}
        }
    }

    pub fn lift(&mut self, effect: Effect, sim: &mut Simulation<Wire>) {
        let Some(position) = self.0.iter().rposition(|&other| other == effect) else { return };
        self.0.remove(position);
        match effect {
            _ if self.0.contains(&effect) => {}
            Effect::Down(node) => _ = sim.start(node),
            Effect::Paused(node) => _ = sim.resume(node),
            Effect::Slow(node, _) => sim.slow(node, self.slowdown(node)),
            Effect::DiskFull(host) => sim.set_disk_full(host, false),
            Effect::Network(condition) => sim.lift(condition),
        }
    }

    pub fn lift_all(&mut self, sim: &mut Simulation<Wire>) {
        while let Some(&effect) = self.0.last() {
            self.lift(effect, sim);
        }
    }

    /// The worst of the slow-downs on this process.
    fn slowdown(&self, slowed: NodeId) -> f64 {
        let factor = |effect: &Effect| {
            if let Effect::Slow(node, factor) = *effect
                && node == slowed
            {
                factor
            } else {
                1.0
            }
        };
        self.0.iter().map(factor).fold(1.0, f64::max)
    }
}
