//! Dividing a task's records among its consumers.

use std::collections::BTreeMap;

use wavetank_sim::stable_hash;

use super::edge::{Edge, Partitioner};
use super::key_group::key_group_of;
use super::tasks::Tasks;
use super::workload::Workload;
use crate::ids::{EdgeId, TaskId};
use crate::record::Record;

/// Applies an edge's [`Partitioner`] to the records of one task.
pub struct RecordPartitioner<'a> {
    edge: &'a Edge,
    consumers: Tasks,
    key_groups: Option<u32>,
    /// Whose turn it is, for round-robin.
    turn: u64,
}

impl<'a> RecordPartitioner<'a> {
    pub fn new(graph: &'a Workload, edge: EdgeId, producer: TaskId) -> RecordPartitioner<'a> {
        let consumers = graph.consumers(edge, producer);
        let edge = &graph.edges[edge];
        RecordPartitioner {
            edge,
            consumers,
            key_groups: graph.vertices[edge.to].max_parallelism,
            turn: graph.index(producer).into(),
        }
    }

    /// One bucket for each consumer that gets any records.
    pub fn partition(&mut self, records: &[Record]) -> BTreeMap<TaskId, Vec<Record>> {
        if self.edge.partitioner == Partitioner::Broadcast && !records.is_empty() {
            return self.consumers.clone().map(|consumer| (consumer, records.to_vec())).collect();
        }
        let mut buckets: BTreeMap<TaskId, Vec<Record>> = BTreeMap::new();
        for record in records {
            let consumer = TaskId(self.consumers.first().0 + self.bucket(record) as u32);
            buckets.entry(consumer).or_default().push(record.clone());
        }
        buckets
    }

    fn bucket(&mut self, record: &Record) -> u64 {
        let buckets = self.consumers.len() as u64;
        match (self.edge.partitioner, self.key_groups) {
            (Partitioner::RoundRobin, _) => {
                self.turn += 1;
                (self.turn - 1) % buckets
            }
            (Partitioner::Range, _) => self.edge.bounds.partition_point(|bound| *bound <= record.key) as u64,
            (_, Some(key_groups)) => u64::from(key_group_of(&record.key, key_groups)) * buckets / u64::from(key_groups),
            (_, None) => stable_hash(&record.key) % buckets,
        }
    }
}
