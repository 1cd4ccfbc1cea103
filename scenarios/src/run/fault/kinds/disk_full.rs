//! `disk-full`: writes to the disk of a worker's host fail.

use wavetank_engine::{Engine, Wire};
use wavetank_sim::{HostId, Simulation};

use crate::run::fault::effect::{ActiveEffects, Effect};
use crate::run::fault::kind::{Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;

pub(super) struct DiskFull;

impl Kind for DiskFull {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "group", "for"]
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let worker = target.choose_worker(engine)?;
        Some(Impact::on_worker(worker).lasting([Full(target.host_of(worker))], target.fault.lasts))
    }

    fn describe(&self, words: &Wording) -> String {
        words.with_duration(format!("the disk of {} is full", words.worker()))
    }
}

#[derive(PartialEq)]
struct Full(HostId);

impl Effect for Full {
    fn apply(&self, sim: &mut Simulation<Wire>, _: &ActiveEffects) {
        sim.set_disk_full(self.0, true);
    }

    fn undo(&self, sim: &mut Simulation<Wire>, _: &ActiveEffects) {
        sim.set_disk_full(self.0, false);
    }
}
