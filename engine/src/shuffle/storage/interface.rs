//! What every kind of shuffle storage must answer.

use wavetank_sim::{HostId, Incarnation, NodeId, Peer};

use crate::cluster::Cluster;
use crate::ids::WorkerId;
use crate::settings::Settings;

/// What the driver, the workers and the faults need to know about the place where blocking outputs are kept.
pub trait ShuffleStorage {
    /// The process to fetch from, for an output that this incarnation of the worker wrote.
    fn server(&self, cluster: &Cluster, worker: WorkerId, incarnation: Incarnation) -> Peer;

    /// The process that the storage needs on a host beside the workers, if any.
    fn service_on(&self, cluster: &Cluster, host: HostId) -> Option<NodeId>;

    /// Whether an output can still be read after the worker that wrote it has gone.
    fn outlives_worker(&self) -> bool;

    /// Whether a failed fetch from one worker makes the driver give up the outputs of all workers on its host.
    fn blames_host(&self, settings: &Settings, was_decommissioned: bool) -> bool;
}
