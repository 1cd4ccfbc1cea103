//! Each worker serves its own outputs, so they are lost with it. This is Spark's default.

use wavetank_sim::{HostId, Incarnation, NodeId, Peer};

use super::interface::ShuffleStorage;
use crate::cluster::Cluster;
use crate::ids::WorkerId;
use crate::settings::Settings;

pub struct WorkerDisk;

impl ShuffleStorage for WorkerDisk {
    fn server(&self, _: &Cluster, worker: WorkerId, incarnation: Incarnation) -> Peer {
        Peer { node: worker.node(), incarnation: Some(incarnation) }
    }

    fn service_on(&self, _: &Cluster, _: HostId) -> Option<NodeId> {
        None
    }

    fn outlives_worker(&self) -> bool {
        false
    }

    fn blames_host(&self, _: &Settings, _: bool) -> bool {
        false
    }
}
