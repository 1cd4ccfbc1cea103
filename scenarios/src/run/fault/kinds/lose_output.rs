//! `lose-output`: a task's output, or all outputs on a worker, are deleted without the driver being told.

use wavetank_engine::Engine;
use wavetank_engine::history::ClaimKind;

use crate::run::fault::kind::{Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::Fault;

pub(super) struct LoseOutput;

impl Kind for LoseOutput {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "task"]
    }

    fn retries_on(&self, _: &Fault) -> Option<ClaimKind> {
        Some(ClaimKind::OutputRegistered)
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        target.damage_outputs(|node, file| engine.sim.remove_file(node, file)).map(Impact::on)
    }

    fn describe(&self, words: &Wording) -> String {
        format!("{} deleted", words.outputs_are())
    }
}
