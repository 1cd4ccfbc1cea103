//! Which task set is offered free slots first.

use std::cmp::Ordering;

use crate::graph::{Job, Pool, Vertex};

/// A pool, and how much it has running.
#[non_exhaustive]
pub struct PoolLoad<'a> {
    pub pool: &'a Pool,
    /// Attempts that hold a slot.
    pub running: u32,
}

/// Decides whose tasks are offered a free slot first.
pub trait JobOrder {
    /// Within a pool the lowest rank goes first, then the job submitted first, then the vertex declared first.
    fn rank(&self, job: &Job, _vertex: &Vertex) -> i64 {
        job.priority.into()
    }

    /// Without pools, all jobs stand in one line.
    fn uses_pools(&self) -> bool {
        false
    }

    /// The lesser pool goes first.
    fn compare_pools(&self, _one: &PoolLoad, _other: &PoolLoad) -> Ordering {
        Ordering::Equal
    }
}

#[derive(Clone)]
pub struct Fifo;

impl JobOrder for Fifo {}

/// Pools below their minimum share first, then by running attempts for each unit of weight.
#[derive(Clone)]
pub struct Fair;

impl JobOrder for Fair {
    fn uses_pools(&self) -> bool {
        true
    }

    fn compare_pools(&self, one: &PoolLoad, other: &PoolLoad) -> Ordering {
        let has_min_share = |load: &PoolLoad| load.running >= load.pool.min_share;
        let entitlement =
            |load: &PoolLoad| u64::from(if has_min_share(load) { load.pool.weight } else { load.pool.min_share });
        let by_usage =
            (u64::from(one.running) * entitlement(other)).cmp(&(u64::from(other.running) * entitlement(one)));
        has_min_share(one).cmp(&has_min_share(other)).then(by_usage).then_with(|| one.pool.name.cmp(&other.pool.name))
    }
}
