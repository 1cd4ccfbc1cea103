//! `epoch-bump`: the driver wrongly declares a live worker's outputs lost, which raises the epoch.

use wavetank_engine::{DriverSignal, Engine};

use crate::run::fault::kind::{Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;

pub(super) struct EpochBump;

impl Kind for EpochBump {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "group"]
    }

    fn needs_driver(&self) -> bool {
        true
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let worker = target
            .choose_worker(engine)
            .filter(|&worker| target.state.workers[worker].registered_incarnation.is_some())?;
        engine.signal_driver(DriverSignal::DisownOutputs(worker));
        Some(Impact::on_worker(worker))
    }

    fn describe(&self, words: &Wording) -> String {
        format!("the driver wrongly declares the outputs of {} lost", words.worker())
    }
}
