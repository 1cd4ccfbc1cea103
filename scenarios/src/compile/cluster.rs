//! The workers, hosts and racks that `[cluster]` describes.

use wavetank_engine::cluster::{Cluster, Machine, Resources};
use wavetank_sim::{HostId, Size};

use crate::error::{Problem, within};
use crate::format::{ClusterSpec, WorkerGroup};

const MOST_WORKERS: u32 = 100_000;
const MOST_SLOTS: u32 = 1_000_000;

pub(super) fn build(spec: &ClusterSpec, has_local_worker: bool) -> Result<Cluster, Problem> {
    within("cluster.workers_per_host", spec.workers_per_host, 1, 1000)?;
    within("cluster.racks", spec.racks, 1, MOST_WORKERS)?;
    let mut cluster = Cluster::default();
    let plain = WorkerGroup {
        count: within("cluster.workers", spec.plain_workers(), u32::from(spec.groups.is_empty()), MOST_WORKERS)?,
        ..WorkerGroup::default()
    };
    add_group(&mut cluster, spec, &plain, "cluster")?;
    for (index, group) in spec.groups.iter().enumerate() {
        let path = format!("cluster.group.{index}");
        within(
            format_args!("{path}.count"),
            group.count,
            u32::from(cluster.workers.is_empty()),
            MOST_WORKERS - cluster.workers.len() as u32,
        )?;
        add_group(&mut cluster, spec, group, &path)?;
    }
    if has_local_worker {
        cluster.add_local_worker();
    }
    Ok(cluster)
}

fn add_group(cluster: &mut Cluster, spec: &ClusterSpec, group: &WorkerGroup, path: &str) -> Result<(), Problem> {
    let slots = within(format_args!("{path}.slots"), group.slots.unwrap_or(spec.slots), 1, MOST_SLOTS)?;
    let speed = within(format_args!("{path}.speed"), group.speed, 0.001, 1000.0)?;
    within(format_args!("{path}.rack"), group.rack.unwrap_or(0), 0, MOST_WORKERS)?;
    let resources = resources(group.cpu.or(spec.cpu), group.memory.or(spec.memory), Resources::UNLIMITED, path)?;
    let mut host = HostId(0);
    for number in 0..group.count {
        if number % spec.workers_per_host == 0 {
            host = cluster.add_host(group.rack.unwrap_or(cluster.hosts.len() as u32 % spec.racks));
        }
        cluster.add_worker(Machine { host, slots, speed, resources, join_at: group.join_at });
    }
    Ok(())
}

/// What is not stated is as in `otherwise`.
pub(super) fn resources(
    cpu: Option<f64>,
    memory: Option<Size>,
    otherwise: Resources,
    path: &str,
) -> Result<Resources, Problem> {
    let cores = cpu.map(|cores| within(format_args!("{path}.cpu"), cores, 0.001, 1e6)).transpose()?;
    let memory = memory.map(|size| within(format_args!("{path}.memory"), size, Size(1), Size::LARGEST)).transpose()?;
    Ok(Resources {
        millicores: cores.map_or(otherwise.millicores, |cores| (cores * 1000.0).round() as u64),
        memory: memory.map_or(otherwise.memory, |size| size.0),
    })
}
