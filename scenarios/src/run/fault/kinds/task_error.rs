//! `task-error`: a running attempt fails, as on an exception in user code. With `for` it first works that long in vain.

use wavetank_engine::history::ClaimKind;
use wavetank_engine::{Engine, WorkerSignal};

use crate::run::fault::kind::{Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::Fault;

pub(super) struct TaskError;

impl Kind for TaskError {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "task", "for"]
    }

    fn retries_on(&self, _: &Fault) -> Option<ClaimKind> {
        Some(ClaimKind::TaskStarted)
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let who = target.choose_running_attempt()?;
        let signal = match target.fault.lasts {
            Some(span) => WorkerSignal::Doom(who.attempt, span),
            None => WorkerSignal::Fail(who.attempt),
        };
        engine.signal_worker(who.worker, signal);
        Some(Impact::on_attempt(who))
    }

    fn describe(&self, words: &Wording) -> String {
        match words.fault.lasts {
            Some(span) => format!("{} will hit an error on {} in {span}", words.task(), words.worker()),
            None => format!("{} hits an error on {}", words.task(), words.worker()),
        }
    }
}
