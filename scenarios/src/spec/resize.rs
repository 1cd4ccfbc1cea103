//! The same cluster at another size, for what-if questions.

use std::iter;

use wavetank_sim::Time;

use crate::spec::format::{ClusterSpec, OneOrMany, RecordedGroups, WorkerGroup};
use crate::spec::scenario::Scenario;

impl Scenario {
    /// Moves inputs that lie on hosts or workers which a smaller cluster lacks onto those that it has.
    pub(crate) fn fold_locations(&mut self) {
        let Ok(cluster) = self.cluster.machines() else { return };
        for vertex in self.jobs.iter_mut().flat_map(|job| &mut job.vertices) {
            let lists = [
                (&mut vertex.preferred_hosts, cluster.hosts.len()),
                (&mut vertex.preferred_workers, cluster.workers.len()),
            ];
            for (list, count) in lists {
                list.iter_mut().flat_map(OneOrMany::as_mut_slice).for_each(|number| *number %= count as u32);
            }
        }
    }
}

impl ClusterSpec {
    /// Without the recorded workers that the autoscaler is to replace.
    pub(crate) fn in_force(&self) -> ClusterSpec {
        let mut spec = self.clone();
        let is_replaced = |recorded: &mut RecordedGroups| *recorded == RecordedGroups::Replace;
        let Some(autoscale) = &mut spec.autoscale else { return spec };
        if autoscale.recorded_groups.take_if(is_replaced).is_none() {
            return spec;
        }
        let plain = self.plain_workers().min(autoscale.max);
        let first_join = self.groups.iter().map(|group| group.join_at).min().filter(|_| plain == 0).unwrap_or_default();
        let mut room = autoscale.max - plain;
        spec.groups.retain_mut(|group| {
            group.count = if group.join_at <= first_join + autoscale.startup { group.count.min(room) } else { 0 };
            (group.leave_at, room) = (None, room - group.count);
            group.count > 0
        });
        ClusterSpec { workers: Some(plain), ..spec }
    }

    /// Equal workers that are there from the start. What is not given is as for most workers, with as many workers as were ever
    /// there at once.
    pub(crate) fn levelled(&self, workers: Option<u32>, slots: Option<u32>) -> ClusterSpec {
        let peak = self.peak();
        let usual = self.groups.iter().find(|group| group.count > peak / 2).cloned().unwrap_or_default();
        let count = workers.unwrap_or(self.most_workers());
        // Only a group can state a speed.
        let group = (usual.speed != 1.0).then(|| WorkerGroup { count, speed: usual.speed, ..WorkerGroup::default() });
        ClusterSpec {
            workers: Some(if group.is_some() { 0 } else { count }),
            cpu: usual.cpu.or(self.cpu),
            memory: usual.memory.or(self.memory),
            slots: slots.or(usual.slots).unwrap_or(self.slots),
            price: usual.price.unwrap_or(self.price),
            autoscale: None,
            groups: group.into_iter().collect(),
            ..self.clone()
        }
    }

    /// Each kind of worker keeps its share as nearly as whole numbers allow, and at least one worker stays.
    pub(crate) fn scaled(&self, factor: f64) -> ClusterSpec {
        let (mut spec, scale) = (self.in_force(), |count: u32| (f64::from(count) * factor).round() as u32);
        let (mut plain, mut total) = (spec.plain_workers(), 0_u32);
        let scale_total = |total: u32| scale(total).max(total.min(1));
        for count in iter::once(&mut plain).chain(spec.groups.iter_mut().map(|group| &mut group.count)) {
            let before = scale_total(total);
            total = total.saturating_add(*count);
            *count = scale_total(total) - before;
        }
        if let Some(autoscale) = &mut spec.autoscale {
            (autoscale.min, autoscale.max) = (scale(autoscale.min), scale_total(autoscale.max));
        }
        ClusterSpec { workers: Some(plain), ..spec }
    }

    /// The most workers that can be there at once.
    pub(crate) fn most_workers(&self) -> u32 {
        self.autoscale.as_ref().map_or_else(|| self.peak(), |autoscale| autoscale.max)
    }

    /// The most workers that the groups put there at once.
    pub(crate) fn peak(&self) -> u32 {
        let changes = |group: &WorkerGroup| {
            [(group.join_at, i64::from(group.count)), (group.leave_at.unwrap_or(Time::MAX), -i64::from(group.count))]
        };
        let mut changes: Vec<_> = self.groups.iter().flat_map(changes).collect();
        changes.sort_unstable();
        let (_, most) = changes.iter().fold((0, 0), |(now, most), (_, change)| (now + change, most.max(now + change)));
        self.plain_workers().saturating_add(most.try_into().unwrap_or(u32::MAX))
    }
}
