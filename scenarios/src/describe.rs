//! Times, failures and faults in plain words.

use wavetank_engine::cluster::Resources;
use wavetank_engine::graph::Workload;
use wavetank_engine::history::{Abort, Failure, FetchFailure, FetchProblem};
use wavetank_sim::{Size, Time, Traffic};

use crate::history::event::Strike;
use crate::spec::format::{Fault, FaultKind, OldDriver, Scope};

/// Rounded for reading.
pub fn time(time: Time) -> String {
    seconds(time.as_secs_f64())
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        seconds if seconds < 10_000.0 => format!("{seconds:.3} s"),
        seconds => format!("{:.2} h", seconds / 3600.0),
    }
}

/// With three digits that matter, or all before the point.
pub fn amount(amount: f64) -> String {
    let decimals =
        [100.0, 10.0, 1.0, 0.1, 0.01, 0.001].into_iter().filter(|&step| 0.0 < amount && amount < step).count();
    format!("{amount:.decimals$}")
}

/// `1 task`, `2 tasks`.
pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shorten =
        |text: String| if text.chars().count() > 200 { text.chars().take(200).chain(['…']).collect() } else { text };
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| shorten(item.to_string())).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `job wordcount`, but not `job job-3`.
pub(crate) fn job(name: &str) -> String {
    if name.starts_with("job") { name.into() } else { format!("job {name}") }
}

pub fn failure(failure: &Failure, graph: &Workload) -> String {
    match failure {
        Failure::UserError { message } => message.to_string(),
        Failure::Injected => "an injected error".into(),
        Failure::Disk { error } => error.to_string(),
        Failure::Store { error } => error.to_string(),
        Failure::Fetch(FetchFailure { producer, server, problem, .. }) => {
            let (producer, place) =
                (graph.task_name(*producer), server.map_or(String::new(), |worker| format!(" on worker {}", worker.0)));
            match problem {
                FetchProblem::Disconnected => format!("the channel from {producer}{place} broke"),
                FetchProblem::Unregistered => format!("{producer} has no output"),
                problem => format!("the output of {producer}{place} is {problem}"),
            }
        }
        Failure::CommitDenied => "its commit was denied".into(),
        Failure::WorkerLost => "its worker was lost".into(),
        _ => "it was killed".into(),
    }
}

pub fn abort(reason: &Abort, graph: &Workload) -> String {
    let name = |task: &_| graph.task_name(*task);
    match reason {
        Abort::TaskFailures { task, failures, last } => {
            format!("{} failed {}; the last cause: {}", name(task), count(*failures, "time"), failure(last, graph))
        }
        Abort::StageAttempts { vertex, sets } => {
            format!("{} of {} in a row failed to fetch", count(*sets, "task set"), graph.vertex_name(*vertex))
        }
        Abort::Restarts { task, last } => format!(
            "{} failed, and the restart strategy allows no more restarts; the cause: {}",
            name(task),
            failure(last, graph)
        ),
        Abort::CannotFit { task, needs, resources: each, has, room } => {
            let size = resources(*each).map_or(String::new(), |each| format!(" with up to {each}"));
            let limit = resources(*room).map_or(String::new(), |room| format!(" on workers with up to {room}"));
            format!(
                "the region of {} needs {}{size}, and the cluster has {}{limit}",
                name(task),
                count(*needs, "slot"),
                count(*has, "slot")
            )
        }
        Abort::ExcludedEverywhere { task } => format!("{} is excluded from every worker", name(task)),
        Abort::IrreversibleOutput { task } => format!(
            "the records of {} are out and cannot be rolled back, but its input is indeterminate and would change",
            name(task)
        ),
        Abort::CommitterLost { task } => format!("the attempt that held the direct commit of {} was lost", name(task)),
        Abort::JobCommit { message } => format!("the job commit failed: {message}"),
        Abort::NoSavepoint => "the job that it resumes left no savepoint".into(),
        Abort::UnmatchedState { vertex, id } => format!(
            "the savepoint holds state of {} under the id `{id}`, which nothing in this job has; give an alternative id, or set `allow_unmatched_state`",
            graph.vertex_name(*vertex)
        ),
        Abort::DriverLost { vertex } => format!(
            "the driver failed after {} had published records that cannot be made again",
            graph.vertex_name(*vertex)
        ),
        Abort::CutShort => "the recording ends here with a failure".into(),
        other => format!("{other:?}"),
    }
}

/// `None` if there is nothing to say: none are needed, or there is no limit.
fn resources(Resources { millicores, memory }: Resources) -> Option<String> {
    let is_telling = |amount| (1..u64::MAX).contains(&amount);
    let cores = is_telling(millicores).then(|| format!("{} cpu", millicores as f64 / 1000.0));
    cores
        .into_iter()
        .chain(is_telling(memory).then(|| format!("{} of memory", Size(memory))))
        .reduce(|cores, memory| format!("{cores} and {memory}"))
}

/// What a fault did when it fired.
pub fn strike(Strike { kind, victim, .. }: &Strike, fault: &Fault, graph: &Workload) -> String {
    let worker = match (victim.worker, fault.scope) {
        (Some(worker), Some(Scope::Host)) => format!("the host of worker {}", worker.0),
        (Some(worker), _) => format!("worker {}", worker.0),
        (None, _) => "every worker".into(),
    };
    let task = victim.task.map(|task| graph.task_name(task));
    let files = task
        .as_ref()
        .map_or(format!("the outputs on {worker} are"), |task| format!("the output of {task} on {worker} is"));
    let traffic = match (fault.traffic.unwrap_or_default(), kind) {
        (Traffic::Store, FaultKind::Drop) => format!("the store's replies to {worker}"),
        (Traffic::Store, _) => format!("the store operations of {worker}"),
        _ => format!("messages of {worker}"),
    };
    let job = victim.job.map_or("", |job| &graph.jobs[job].name);
    let what = match kind {
        FaultKind::Crash if let Some(notice) = fault.notice => format!("{worker} gets notice of a crash in {notice}"),
        FaultKind::Crash => format!("{worker} crashes"),
        FaultKind::Pause if let Some(task) = task => format!("{task} on {worker} pauses"),
        FaultKind::TaskError if let Some(span) = fault.lasts => {
            return format!("{} will hit an error on {worker} in {span}", task.unwrap_or_default());
        }
        FaultKind::Pause => format!("{worker} pauses"),
        FaultKind::Slow => format!("{worker} slows down"),
        FaultKind::Decommission => format!("{worker} is decommissioned"),
        FaultKind::TaskError => format!("{} hits an error on {worker}", task.unwrap_or_default()),
        FaultKind::PartialWrite => {
            format!("the shuffle write of {} on {worker} stops part-way", task.unwrap_or_default())
        }
        FaultKind::DiskFull => format!("the disk of {worker} is full"),
        FaultKind::Corrupt => format!("{files} corrupted"),
        FaultKind::LoseOutput => format!("{files} deleted"),
        FaultKind::EpochBump => format!("the driver wrongly declares the outputs of {worker} lost"),
        FaultKind::Partition => format!("{worker} is cut off"),
        FaultKind::Drop => format!("{traffic} get lost"),
        FaultKind::Duplicate => format!("{traffic} are doubled"),
        FaultKind::Delay => format!("{traffic} are delayed"),
        FaultKind::Cancel => format!("job {job} is cancelled"),
        FaultKind::Stop => format!("job {job} is asked to stop with a savepoint"),
        FaultKind::DriverFailover => return failover(fault),
    };
    match (fault.lasts, fault.restart_after) {
        (Some(span), _) => format!("{what} for {span}"),
        (_, Some(span)) => format!("{what}, and restarts after {span}"),
        _ if let Some(span) = fault.replace_after => format!("{what}, and is replaced after {span}"),
        _ => what,
    }
}

fn failover(fault: &Fault) -> String {
    let what = match fault.old.unwrap_or(OldDriver::Crash) {
        OldDriver::Crash => "crashes",
        OldDriver::Pause => "pauses",
        OldDriver::Partition => "is cut off",
    };
    let lasts = fault.lasts.map_or(String::new(), |span| format!(" for {span}"));
    let delay = fault.restart_after.map_or(String::new(), |span| format!(" after {span}"));
    format!("the driver {what}{lasts}, and a standby takes over{delay}")
}
