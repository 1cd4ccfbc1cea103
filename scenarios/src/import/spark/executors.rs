//! Turns a log's executors into a cluster: which were there when, and which ones crashed.

use std::collections::{BTreeMap, VecDeque};

use wavetank_sim::Time;

use super::application::Application;
use super::log::{AttemptState, Log};
use super::median::median;
use crate::spec::format::{AutoscaleSpec, ClusterSpec, RecordedGroups, WorkerGroup};

pub(super) struct Executors {
    /// The executors, in the log's order.
    pub all: Vec<Executor>,
    /// The number of hosts. They are numbered in the order in which their first executor joined.
    pub hosts: u32,
    pub disconnect_delay: Time,
    is_elastic: bool,
}

pub(super) struct Executor {
    pub slots: u32,
    pub host: u32,
    /// When it could first take a task, and when it went. Both lie within the application's span.
    pub joined: Time,
    pub left: Option<Time>,
    pub has_crashed: bool,
    /// The first executor to join after this one crashed. It is replayed as the next incarnation of the same worker.
    pub successor: Option<usize>,
}

impl Executor {
    fn was_there(&self) -> bool {
        self.slots > 0 && self.left != Some(self.joined)
    }
}

impl Executors {
    pub fn new(log: &Log, application: &Application, warnings: &mut Vec<String>) -> Executors {
        let &Application { start, end, .. } = application;
        let lost = application.attempts().filter(|attempt| matches!(attempt.state, AttemptState::LostExecutor { .. }));
        let lost: BTreeMap<usize, Time> = lost.map(|attempt| (attempt.executor, attempt.ended)).collect();
        if log
            .executors
            .iter()
            .any(|executor| executor.first_launch.is_some() && log.conf.slots(executor.cores).is_none())
        {
            warnings.push(
                "The log does not give the cores of every executor; those have one slot. State others with --slots."
                    .into(),
            );
        }
        let readiness = readiness(log, start);
        let is_dynamic = log.conf.allocates_dynamically();
        let idle_timeout = log.conf.autoscale().idle_timeout;
        let executor = |(number, executor): (usize, &super::log::Executor)| {
            let ready = executor.added.map(|added| if added > start { added + readiness } else { start });
            let joined = ready.unwrap_or(start).min(executor.first_launch.unwrap_or(end)).clamp(start, end);
            let was_released = (is_dynamic || executor.was_released) && !lost.contains_key(&number);
            // Spark stops using an idle executor at once, but may log its removal many seconds later.
            let idle_since = executor.last_end.max(executor.added.unwrap_or(start));
            let given_up = if is_dynamic && was_released { idle_since + idle_timeout } else { Time::MAX };
            let left = executor
                .removed
                .map(|removed| removed.min(given_up))
                .or(lost.get(&number).copied())
                .filter(|&left| left < end)
                .map(|left| left.max(joined));
            let took_part = executor.first_launch.is_some() || ready.is_some_and(|ready| ready <= end);
            Executor {
                slots: if took_part { log.conf.slots(executor.cores).unwrap_or(1) } else { 0 },
                host: 0,
                joined,
                left,
                has_crashed: left.is_some_and(|left| left > joined) && took_part && !was_released,
                successor: None,
            }
        };
        let executors: Vec<Executor> = log.executors.iter().enumerate().map(executor).collect();
        let is_elastic = is_dynamic
            || executors
                .iter()
                .any(|executor| executor.was_there() && executor.left.is_some() && !executor.has_crashed);
        let mut executors =
            Executors { all: executors, hosts: 0, disconnect_delay: log.conf.disconnect_delay(), is_elastic };
        executors.find_successors();
        executors.number_hosts(log);
        executors
    }

    fn by_joining(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.all.len()).filter(|&number| self.all[number].was_there()).collect();
        order.sort_by_key(|&number| self.all[number].joined);
        order
    }

    fn find_successors(&mut self) {
        let mut crashed: Vec<usize> = (0..self.all.len()).filter(|&number| self.all[number].has_crashed).collect();
        crashed.sort_by_key(|&number| self.all[number].left);
        let mut crashed = VecDeque::from(crashed);
        for next in self.by_joining() {
            if let Some(gone) = crashed.pop_front_if(|gone| self.all[*gone].left <= Some(self.all[next].joined)) {
                self.all[gone].successor = Some(next);
            }
        }
    }

    /// Returns the executors that become workers, in order. The others are later incarnations of those.
    fn first_incarnations(&self) -> Vec<usize> {
        let mut is_successor = vec![false; self.all.len()];
        for next in self.all.iter().filter_map(|executor| executor.successor) {
            is_successor[next] = true;
        }
        self.by_joining().into_iter().filter(|&number| !is_successor[number]).collect()
    }

    fn incarnations(&self, worker: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(worker), |&executor| self.all[executor].successor)
    }

    fn number_hosts(&mut self, log: &Log) {
        let mut numbers = BTreeMap::new();
        for worker in self.first_incarnations() {
            let next = numbers.len() as u32;
            let host = *numbers.entry(&log.executors[worker].host).or_insert(next);
            let incarnations: Vec<usize> = self.incarnations(worker).collect();
            for executor in incarnations {
                self.all[executor].host = host;
            }
        }
        self.hosts = numbers.len() as u32;
    }

    pub fn cluster(&self, log: &Log, application: &Application) -> ClusterSpec {
        let first_incarnations = self.first_incarnations();
        let slots = median(first_incarnations.iter().map(|&worker| self.all[worker].slots)).unwrap_or(1);
        let mut on_host = vec![0; self.hosts as usize];
        for &worker in &first_incarnations {
            on_host[self.all[worker].host as usize] += 1;
        }
        let group = |&worker: &usize| {
            let (first, last) = (&self.all[worker], &self.all[self.incarnations(worker).last().unwrap_or(worker)]);
            WorkerGroup {
                slots: Some(first.slots).filter(|&own| own != slots),
                host: (on_host[first.host as usize] > 1).then(|| format!("host-{}", first.host)),
                join_at: first.joined - application.start,
                leave_at: if last.has_crashed { None } else { last.left.map(|left| left - application.start) },
                ..WorkerGroup::default()
            }
        };
        let mut cluster = ClusterSpec { slots, ..ClusterSpec::default() };
        let groups: Vec<WorkerGroup> = first_incarnations.iter().map(group).collect();
        let is_plain =
            |group: &WorkerGroup| *group == WorkerGroup { host: group.host.clone(), ..WorkerGroup::default() };
        if groups.iter().all(is_plain) && on_host.iter().all(|&count| count == on_host[0] && count <= 1000) {
            cluster.workers = Some(groups.len().max(1) as u32);
            cluster.workers_per_host = on_host.first().copied().unwrap_or(1);
        } else {
            let alike = groups.chunk_by(PartialEq::eq);
            cluster.groups = alike.map(|alike| WorkerGroup { count: alike.len() as u32, ..alike[0].clone() }).collect();
        }
        if self.is_elastic {
            let stated = log.conf.autoscale();
            let max = cluster.peak().max(1);
            let startup = self.measure_startup(application) - stated.backlog_timeout;
            let recorded_groups = Some(RecordedGroups::Replay);
            cluster.autoscale =
                Some(AutoscaleSpec { min: stated.min.min(max), max, startup, recorded_groups, ..stated });
        }
        cluster
    }

    /// Returns the time from the first stage that had more tasks than there were slots, to the next executor that
    /// joined.
    fn measure_startup(&self, application: &Application) -> Time {
        let slots = Gauge::of_slots(self);
        let backlogs = application.vertices.iter().filter_map(|vertex| {
            vertex.submissions.first().copied().filter(|&at| u64::from(vertex.parallelism) > slots.at(at))
        });
        let Some(backlog) = backlogs.min() else { return Time::ZERO };
        let joins = self.all.iter().filter(|executor| executor.was_there()).map(|executor| executor.joined);
        joins.filter(|&joined| joined > backlog).min().map_or(Time::ZERO, |joined| joined - backlog)
    }
}

/// The log announces an executor before it is ready for tasks. How long before shows if the first job had to wait.
fn readiness(log: &Log, start: Time) -> Time {
    let first_added = log.executors.iter().filter_map(|executor| executor.added).min().filter(|&added| added > start);
    let first_launch = log.executors.iter().filter_map(|executor| executor.first_launch).min();
    first_launch.zip(first_added).map_or(Time::ZERO, |(launch, added)| launch - added)
}

/// A count that rises and falls over time.
pub(super) struct Gauge(Vec<(Time, i64)>);

impl Gauge {
    pub fn of_slots(executors: &Executors) -> Gauge {
        Gauge::new(
            executors.all.iter().map(|executor| (executor.joined, executor.left.unwrap_or(Time::MAX), executor.slots)),
        )
    }

    pub fn of_attempts(application: &Application) -> Gauge {
        Gauge::new(application.attempts().map(|attempt| (attempt.launched, attempt.ended, 1)))
    }

    fn new(spans: impl Iterator<Item = (Time, Time, u32)>) -> Gauge {
        let mut steps: Vec<_> =
            spans.flat_map(|(from, to, size)| [(from, i64::from(size)), (to, -i64::from(size))]).collect();
        steps.sort_unstable();
        for step in 1..steps.len() {
            steps[step].1 += steps[step - 1].1;
        }
        Gauge(steps)
    }

    pub fn at(&self, time: Time) -> u64 {
        self.0[..self.0.partition_point(|&(at, _)| at <= time)].last().map_or(0, |&(_, level)| level.unsigned_abs())
    }
}
