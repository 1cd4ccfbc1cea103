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
///
/// The driver queues task sets, and a task set is the tasks of one vertex that were submitted together. Whenever slots
/// or tasks become available, it makes a round of offers:
///
/// 1. If [`uses_pools`](Self::uses_pools) is true, it sorts the pools with [`compare_pools`](Self::compare_pools), once
///    for the round. Otherwise all sets are in one queue.
/// 2. Within each pool it takes the sets by their [`rank`](Self::rank), lowest first. Among equal ranks the job that
///    was submitted first goes first, and then the vertex that was declared first.
/// 3. Each set launches as many tasks as it can before the next set gets an offer. A slot that it cannot use, for
///    example because it waits for locality, goes to the next.
///
/// The order never takes a slot from a running task. The defaults give the policy `fifo`.
///
/// ```
/// # use wavetank_engine::graph::{Job, Vertex};
/// # use wavetank_engine::policy::JobOrder;
/// /// The vertex with the fewest tasks goes first.
/// #[derive(Clone)]
/// struct NarrowestFirst;
///
/// impl JobOrder for NarrowestFirst {
///     fn rank(&self, _: &Job, vertex: &Vertex) -> i64 {
///         vertex.parallelism.into()
///     }
/// }
/// ```
pub trait JobOrder {
    /// The place in the queue of a set of this vertex's tasks. The lowest goes first, and the default is the job's
    /// `priority`. It is asked once, when the set is submitted. `job` is the job that the set runs for, which is a
    /// later one than the vertex's own if that has to recompute it.
    fn rank(&self, job: &Job, _vertex: &Vertex) -> i64 {
        job.priority.into()
    }

    /// Whether each job's sets queue in the job's pool. If false, all sets are in one queue.
    fn uses_pools(&self) -> bool {
        false
    }

    /// The lesser pool gets its offers first, and equal pools keep the order in which they were declared. It must be a
    /// total order.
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
