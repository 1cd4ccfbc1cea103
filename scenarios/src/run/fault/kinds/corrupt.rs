//! `corrupt`: the bytes of a task's output, or of all outputs on a worker, are damaged.

use wavetank_engine::Engine;
use wavetank_engine::history::ClaimKind;

use crate::run::fault::kind::{Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::Fault;

pub(super) struct Corrupt;

impl Kind for Corrupt {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "task"]
    }

    fn retries_on(&self, _: &Fault) -> Option<ClaimKind> {
        Some(ClaimKind::OutputRegistered)
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        target.damage_outputs(|node, file| engine.sim.corrupt_file(node, file)).map(Impact::on)
    }

    fn describe(&self, words: &Wording) -> String {
        format!("{} corrupted", words.outputs_are())
    }
}
