//! A Spark event log as a scenario. The log supplies costs and dependencies. The engine decides when and where each task
//! runs.
//!
//! | Module | Step |
//! |---|---|
//! | [`files`], [`codec`], [`events`] | Bytes become events |
//! | [`log`], [`conf`] | The few numbers that matter are kept |
//! | [`application`] | Stages become a graph |
//! | [`fleet`], [`costs`], [`jobs`], [`faults`] | The cluster, the costs and what went wrong become a scenario |
//! | [`recording`] | The log is measured, for comparison |

mod application;
mod codec;
mod conf;
mod costs;
mod events;
mod executors;
mod faults;
mod files;
mod jobs;
mod log;
mod recording;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use application::Application;
use codec::Codec;
use executors::Fleet;
use files::{Reader, ZIP_MAGIC};
pub use recording::{RecordedJob, Recording};
use wavetank_engine::settings::Repartition;
use wavetank_sim::{Bandwidth, Distribution, Time};

use super::Import;
use crate::describe::{self, count};
use crate::error::Error;
use crate::spec::format::{ClusterSpec, FaultKind, VertexSpec};
use crate::spec::provenance::Notes;
use crate::spec::scenario::Scenario;

pub(super) fn is_packed(head: &[u8]) -> bool {
    head.starts_with(ZIP_MAGIC) || Codec::of(head) != Codec::Plain
}

pub(super) fn import_folder(path: &Path) -> Result<Import, Error> {
    let mut reader = Reader::default();
    reader.read_folder(path)?;
    translate(path, reader)
}

pub(super) fn import_file(path: &Path, mut file: BufReader<File>) -> Result<Import, Error> {
    let mut reader = Reader::default();
    match file.fill_buf().is_ok_and(|head| head.starts_with(ZIP_MAGIC)) {
        true => reader.read_zip(path, file)?,
        false => reader.read_part(path, file)?,
    }
    translate(path, reader)
}

fn translate(path: &Path, Reader { mut log, mut warnings, .. }: Reader) -> Result<Import, Error> {
    if log.unknown_events > 0 {
        warnings.push(format!("Skipped {} of unknown kinds.", count(log.unknown_events, "event")));
    }
    let mut application =
        Application::new(&mut log, &mut warnings).map_err(|message| Error::new(path.display(), message))?;
    let fleet = &Fleet::new(&log, &application, &mut warnings);
    let overheads = &costs::assess(&mut application, fleet);
    let application = &application;
    let version: String = log
        .version
        .iter()
        .flat_map(|text| text.chars())
        .take_while(|letter| letter.is_ascii_digit() || *letter == '.')
        .take(16)
        .collect();

    let mut scenario = Scenario {
        cluster: ClusterSpec { warm_up: overheads.worker_warm_up, ..fleet.cluster(&log, application) },
        engine: log.conf.engine(version.split('.').next().and_then(|major| major.parse().ok())),
        jobs: jobs::Translator { application, fleet, overheads }.jobs(&mut warnings),
        ..Scenario::default()
    };
    scenario.faults = faults::faults(application, fleet, &scenario.engine);
    if application.vertices.iter().any(|vertex| vertex.is_indeterminate) {
        scenario.engine.repartition = Repartition::Rollback;
    }
    // A task's recorded time includes all its traffic.
    let instant = Distribution::constant(Time::ZERO);
    (scenario.network.latency, scenario.store.latency, scenario.disk.latency) = (instant.clone(), instant, Time::ZERO);
    (scenario.network.bandwidth, scenario.disk.bandwidth) = (Bandwidth::UNLIMITED, Bandwidth::UNLIMITED);
    scenario.network.timeout = scenario.engine.heartbeat_timeout;

    let source = format!("a Spark {version} event log").replace("  ", " ");
    let notes = Notes { warnings, assumptions: assumptions(&scenario) };
    Ok(Import::new(path, source, scenario, notes, Some(Recording::new(application, fleet, &overheads.launch_lags))))
}

fn assumptions(Scenario { cluster, engine, jobs, faults, .. }: &Scenario) -> Vec<String> {
    let cut_short = jobs.iter().filter(|job| job.cut_short.is_some()).count();
    let is_placed = |vertex: &&VertexSpec| !vertex.preferred_hosts.is_empty();
    let placed = jobs.iter().flat_map(|job| &job.vertices).filter(is_placed).count();
    let notes = [
        Some("Each task takes its recorded time on any cluster. Memory pressure, caching and contention are not modelled.".into()),
        Some("That time includes its traffic, so shuffles have no size: bandwidths change nothing, and shuffled bytes are not the log's.".into()),
        Some("Time counts from the first job. Each job starts its recorded gap after those that had ended before it.".into()),
        (cluster.warm_up > Time::ZERO).then(|| {
            format!("A new worker warms up for {}, which is taken out of the tasks that bore it.", describe::time(cluster.warm_up))
        }),
        cluster.autoscale.as_ref().map(|autoscale| {
            format!(
                "Workers come and go as recorded. In a what-if an autoscaler takes over, with a start-up of {} and at most {}, the most that the log shows at once.",
                describe::time(autoscale.startup),
                count(autoscale.max, "worker")
            )
        }),
        Some(format!("The driver learns of a crashed worker after {}.", engine.disconnect_delay)),
        (engine.shuffle_service && !engine.blame_host).then(|| {
            "A lost host is given up one executor at a time, until one that left with notice, and each costs a stage attempt. With `engine.blame_host` it goes at once.".into()
        }),
        (cut_short > 0).then(|| format!("Cut short, with only the work that was recorded: {} that failed or never ended.", count(cut_short, "job"))),
        (!faults.is_empty()).then(|| format!("Recorded failures and stragglers happen again, as {}.", count(faults.len(), "fault"))),
        faults.iter().any(|fault| fault.kind == FaultKind::Pause).then(|| {
            "A straggler that lost to its copy is slow only for as long as it ran, so without speculation the times are lower bounds.".into()
        }),
        (placed > 0).then(|| format!("The input of {} is taken to lie where its local tasks ran.", count(placed, "stage"))),
        jobs.iter().any(|job| job.pool.is_some()).then(|| "The log has no pool weights or minimum shares, so all pools are equal.".into()),
    ];
    notes.into_iter().flatten().collect()
}

fn median<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}
