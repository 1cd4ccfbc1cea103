//! Which earlier event each event follows from. Only what departs from a plain run has a cause, so every chain starts at
//! a fault, an error in user code, or a choice of the driver.

use std::collections::BTreeMap;

use wavetank_engine::Setup;
use wavetank_engine::history::{Claim, Failure, JobOutcome, Loss};
use wavetank_engine::ids::{AttemptId, JobId, TaskId, WorkerId};
use wavetank_sim::Fact;

use crate::history::event::{Event, Subject, Turn, What};
use crate::spec::format::FaultKind;

/// Something that an event can befall.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Party {
    Attempt(AttemptId),
    Task(TaskId),
    Worker(WorkerId),
    Job(JobId),
    Driver,
    /// A fault that names no worker, or that cuts workers off from each other, may be behind anything.
    Network,
}

/// For each event, where in the history its cause is.
pub(super) fn trace(history: &[Event], setup: &Setup) -> Vec<Option<usize>> {
    let mut last_mishap = BTreeMap::<Party, usize>::new();
    let cause = |(index, event): (usize, &Event)| {
        let (suspects, victims) = roles(event, event.subject(setup));
        let cause = suspects.into_iter().flatten().find_map(|party| last_mishap.get(&party).copied());
        last_mishap.extend(victims.into_iter().flatten().map(|party| (party, index)));
        cause
    };
    history.iter().enumerate().map(cause).collect()
}

type Parties = Vec<Option<Party>>;

/// Whose last mishap explains the event, the likeliest first, and for whom it is a mishap itself.
fn roles(event: &Event, subject: Subject) -> (Parties, Parties) {
    use Claim::*;
    let (attempt, task) = (subject.attempt.map(Party::Attempt), subject.task.map(Party::Task));
    let (worker, job) = (subject.worker.map(Party::Worker), subject.job.map(Party::Job));
    let (driver, network) = (Some(Party::Driver), Some(Party::Network));
    match &event.what {
        What::Turn(Turn::FaultFired(strike)) => match strike.kind {
            FaultKind::DriverFailover => (vec![], vec![driver]),
            FaultKind::Cancel | FaultKind::Stop => (vec![], vec![job]),
            FaultKind::Partition | FaultKind::Drop | FaultKind::Delay | FaultKind::Duplicate => {
                (vec![], vec![worker, network])
            }
            _ => (vec![], vec![attempt.or(worker)]),
        },
        What::Turn(Turn::FaultLifted(_)) | What::Fact(Fact::FileTorn { .. } | Fact::ProcessExited { .. }) => {
            (vec![worker, network, driver], vec![])
        }
        What::Fact(Fact::StoreReplyLost) => (vec![worker, network], vec![]),
        What::Fact(Fact::StoreRefused { .. }) => (vec![driver], vec![]),
        What::Claim(claim) => match claim {
            TermBegan { .. } => (vec![driver], vec![driver]),
            WorkerLost { .. } | OutputsDisowned { cause: Loss::Declared, .. } => {
                (vec![worker, network, driver], vec![worker])
            }
            OutputLost { cause: Loss::Released | Loss::Reset, .. } => (vec![], vec![]),
            OutputLost { cause: Loss::FetchFailed, .. } => (vec![job, worker], vec![task, worker]),
            OutputLost { .. } => (vec![worker], vec![task, job]),
            TaskFailed { failure: Failure::Fetch(fetch), .. } => {
                let producer = Some(Party::Task(fetch.producer));
                (vec![fetch.server.map(Party::Worker), producer, network, worker], vec![attempt, task, job, producer])
            }
            TaskFailed { failure: Failure::UserError { .. }, .. } => (vec![], vec![attempt, task, job]),
            TaskFailed { failure: Failure::CommitDenied, .. } => (vec![task, network], vec![attempt, task, job]),
            TaskFailed { .. } | TaskFenced { .. } => (vec![attempt, worker, network], vec![attempt, task, job]),
            WriteReverted { .. } => (vec![attempt, worker], vec![]),
            TaskReset { .. } | TaskRolledBack { .. } | ResultRevoked { .. } => (vec![job], vec![task]),
            TaskYielded { .. } => (vec![], vec![task]),
            TaskKilled { .. } => (vec![job, driver], vec![task]),
            TaskLaunched { .. } | StateRestored { .. } | CommitDenied { .. } => (vec![task, driver], vec![]),
            SetAbandoned { .. }
            | WorkerExcluded { .. }
            | CheckpointAborted { .. }
            | JobStopping { .. }
            | StopRefused { .. } => (vec![job, network], vec![]),
            JobEnded { outcome, .. } if *outcome != JobOutcome::Succeeded => (vec![job, driver], vec![]),
            _ => (vec![], vec![]),
        },
        _ => (vec![], vec![]),
    }
}
