//! `stop`: a user asks a running job to end with a savepoint. Only a stream can, so streams are chosen first.

use wavetank_engine::history::ClaimKind;
use wavetank_engine::{DriverSignal, Engine};

use crate::run::fault::kind::{Affects, Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::Fault;

pub(super) struct Stop;

impl Kind for Stop {
    fn keys(&self) -> &'static [&'static str] {
        &["job"]
    }

    fn needs_driver(&self) -> bool {
        true
    }

    fn retries_on(&self, _: &Fault) -> Option<ClaimKind> {
        Some(ClaimKind::JobSubmitted)
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let running = target.jobs().filter(|(_, job)| job.is_running).map(|(job, _)| job);
        let job = running.min_by_key(|&job| target.setup.graph.jobs[job].stream.is_none())?;
        engine.signal_driver(DriverSignal::Stop(job));
        Some(Impact::on_job(job))
    }

    fn affects(&self) -> Affects {
        Affects::Job
    }

    fn describe(&self, words: &Wording) -> String {
        format!("job {} is asked to stop with a savepoint", words.job())
    }
}
