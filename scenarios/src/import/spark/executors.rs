//! A log's executors as a cluster: who was there when, and which ones crashed.

use std::collections::{BTreeMap, VecDeque};

use wavetank_sim::Time;

use super::application::Application;
use super::log::{Fate, Log};
use super::median;
use crate::spec::format::{AutoscaleSpec, ClusterSpec, RecordedGroups, WorkerGroup};

pub(super) struct Fleet {
    /// In the log's order.
    pub executors: Vec<Executor>,
    /// Hosts count in the order in which their first executor joined.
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
    /// The first to join after it crashed. It is replayed as this one's next life.
    pub successor: Option<usize>,
}

impl Executor {
    fn was_there(&self) -> bool {
        self.slots > 0 && self.left != Some(self.joined)
    }
}

impl Fleet {
    pub fn new(log: &Log, application: &Application, warnings: &mut Vec<String>) -> Fleet {
        let &Application { start, end, .. } = application;
        let lost = application.attempts().filter(|attempt| matches!(attempt.fate, Fate::LostExecutor { .. }));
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
        let (readiness, is_dynamic) = (readiness(log, start), log.conf.allocates_dynamically());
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
        let is_elastic =
            is_dynamic || executors.iter().any(|it| it.was_there() && it.left.is_some() && !it.has_crashed);
        let mut fleet = Fleet { executors, hosts: 0, disconnect_delay: log.conf.disconnect_delay(), is_elastic };
        fleet.find_successors();
        fleet.number_hosts(log);
        fleet
    }

    fn by_joining(&self) -> Vec<usize> {
        let mut order: Vec<usize> =
            (0..self.executors.len()).filter(|&number| self.executors[number].was_there()).collect();
        order.sort_by_key(|&number| self.executors[number].joined);
        order
    }

    fn find_successors(&mut self) {
        let mut crashed: Vec<usize> =
            (0..self.executors.len()).filter(|&number| self.executors[number].has_crashed).collect();
        crashed.sort_by_key(|&number| self.executors[number].left);
        let mut crashed = VecDeque::from(crashed);
        for next in self.by_joining() {
            if let Some(gone) =
                crashed.pop_front_if(|gone| self.executors[*gone].left <= Some(self.executors[next].joined))
            {
                self.executors[gone].successor = Some(next);
            }
        }
    }

    /// The executors that become workers, in order.
    fn founders(&self) -> Vec<usize> {
        let mut is_successor = vec![false; self.executors.len()];
        self.executors.iter().filter_map(|executor| executor.successor).for_each(|next| is_successor[next] = true);
        self.by_joining().into_iter().filter(|&number| !is_successor[number]).collect()
    }

    fn lives(&self, founder: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(founder), |&life| self.executors[life].successor)
    }

    fn number_hosts(&mut self, log: &Log) {
        let mut numbers = BTreeMap::new();
        for founder in self.founders() {
            let next = numbers.len() as u32;
            let host = *numbers.entry(&log.executors[founder].host).or_insert(next);
            self.lives(founder).collect::<Vec<_>>().into_iter().for_each(|life| self.executors[life].host = host);
        }
        self.hosts = numbers.len() as u32;
    }

    pub fn cluster(&self, log: &Log, application: &Application) -> ClusterSpec {
        let founders = self.founders();
        let slots = median(founders.iter().map(|&founder| self.executors[founder].slots)).unwrap_or(1);
        let mut on_host = vec![0; self.hosts as usize];
        founders.iter().for_each(|&founder| on_host[self.executors[founder].host as usize] += 1);
        let group = |&founder: &usize| {
            let (first, last) =
                (&self.executors[founder], &self.executors[self.lives(founder).last().unwrap_or(founder)]);
            WorkerGroup {
                slots: Some(first.slots).filter(|&own| own != slots),
                host: (on_host[first.host as usize] > 1).then(|| format!("host-{}", first.host)),
                join_at: first.joined - application.start,
                leave_at: last.left.filter(|_| !last.has_crashed).map(|left| left - application.start),
                ..WorkerGroup::default()
            }
        };
        let mut cluster = ClusterSpec { slots, ..ClusterSpec::default() };
        let groups: Vec<WorkerGroup> = founders.iter().map(group).collect();
        let is_plain =
            |group: &WorkerGroup| *group == WorkerGroup { host: group.host.clone(), ..WorkerGroup::default() };
        if groups.iter().all(is_plain) && on_host.iter().all(|&count| count == on_host[0] && count <= 1000) {
            (cluster.workers, cluster.workers_per_host) =
                (Some(groups.len().max(1) as u32), on_host.first().copied().unwrap_or(1));
        } else {
            let alike = groups.chunk_by(PartialEq::eq);
            cluster.groups = alike.map(|alike| WorkerGroup { count: alike.len() as u32, ..alike[0].clone() }).collect();
        }
        if self.is_elastic {
            let (stated, max) = (log.conf.autoscale(), cluster.peak().max(1));
            let startup = self.measure_startup(application) - stated.backlog_timeout;
            let recorded_groups = Some(RecordedGroups::Replay);
            cluster.autoscale =
                Some(AutoscaleSpec { min: stated.min.min(max), max, startup, recorded_groups, ..stated });
        }
        cluster
    }

    /// From the first stage that had more tasks than there were slots, to the next executor that joined.
    fn measure_startup(&self, application: &Application) -> Time {
        let slots = Level::of_slots(self);
        let backlogs = application.vertices.iter().filter_map(|vertex| {
            vertex.submissions.first().copied().filter(|&at| u64::from(vertex.parallelism) > slots.at(at))
        });
        let Some(backlog) = backlogs.min() else { return Time::ZERO };
        let joins = self.executors.iter().filter(|executor| executor.was_there()).map(|executor| executor.joined);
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
pub(super) struct Level(Vec<(Time, i64)>);

impl Level {
    pub fn of_slots(fleet: &Fleet) -> Level {
        Level::new(fleet.executors.iter().map(|it| (it.joined, it.left.unwrap_or(Time::MAX), it.slots)))
    }

    pub fn of_attempts(application: &Application) -> Level {
        Level::new(application.attempts().map(|attempt| (attempt.launched, attempt.ended, 1)))
    }

    fn new(spans: impl Iterator<Item = (Time, Time, u32)>) -> Level {
        let mut steps: Vec<_> =
            spans.flat_map(|(from, to, size)| [(from, i64::from(size)), (to, -i64::from(size))]).collect();
        steps.sort_unstable();
        (1..steps.len()).for_each(|step| steps[step].1 += steps[step - 1].1);
        Level(steps)
    }

    pub fn at(&self, time: Time) -> u64 {
        self.0[..self.0.partition_point(|&(at, _)| at <= time)].last().map_or(0, |&(_, level)| level.unsigned_abs())
    }
}
