//! `cancel`: a user cancels a job that has not ended.

use wavetank_engine::{DriverSignal, Engine};

use crate::run::fault::kind::{Affects, Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;

pub(super) struct Cancel;

impl Kind for Cancel {
    fn keys(&self) -> &'static [&'static str] {
        &["job"]
    }

    fn needs_driver(&self) -> bool {
        true
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let (job, _) = target.jobs().find(|(_, job)| job.ended.is_none())?;
        engine.signal_driver(DriverSignal::Cancel(job));
        Some(Impact::on_job(job))
    }

    fn affects(&self) -> Affects {
        Affects::Job
    }

    fn describe(&self, words: &Wording) -> String {
        format!("job {} is cancelled", words.job())
    }
}
