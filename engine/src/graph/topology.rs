//! How the tasks are wired. Validation, regions and determinism are worked out from this view, and the workload then
//! holds their results.

use super::edge::Edge;
use super::job::Job;
use super::stream::Streaming;
use super::tasks::Tasks;
use super::vertex::Vertex;
use crate::ids::{EdgeId, IdVec, JobId, TaskId, VertexId};

/// A read-only view of a workload's jobs, vertices and edges.
pub(crate) struct Topology<'a> {
    pub jobs: &'a IdVec<JobId, Job>,
    pub vertices: &'a IdVec<VertexId, Vertex>,
    pub edges: &'a IdVec<EdgeId, Edge>,
    pub vertex_of: &'a IdVec<TaskId, VertexId>,
}

impl<'a> Topology<'a> {
    pub fn task_count(&self) -> usize {
        self.vertex_of.len()
    }

    pub fn index(&self, task: TaskId) -> u32 {
        task.0 - self.vertices[self.vertex_of[task]].first_task.0
    }

    pub fn producers(&self, edge: EdgeId, consumer: TaskId) -> Tasks {
        let edge = &self.edges[edge];
        let (from, to) = (&self.vertices[edge.from], &self.vertices[edge.to]);
        from.some_tasks(edge.pattern.producers(self.index(consumer), from.parallelism, to.parallelism))
    }

    pub fn consumers(&self, edge: EdgeId, producer: TaskId) -> Tasks {
        let edge = &self.edges[edge];
        let (from, to) = (&self.vertices[edge.from], &self.vertices[edge.to]);
        to.some_tasks(edge.pattern.consumers(self.index(producer), from.parallelism, to.parallelism))
    }

    pub fn stream_of(&self, vertex: &Vertex) -> Option<&'a Streaming> {
        self.jobs[vertex.job].stream.as_ref()
    }

    pub fn vertex_name(&self, vertex: VertexId) -> String {
        let Vertex { job, name, .. } = &self.vertices[vertex];
        if self.jobs.len() == 1 { name.clone() } else { format!("{}.{name}", self.jobs[*job].name) }
    }

    pub fn task_name(&self, task: TaskId) -> String {
        format!("{}#{}", self.vertex_name(self.vertex_of[task]), self.index(task))
    }
}
