//! Which jobs run, and which vertices they need.

use wavetank_engine::graph::Workload;
use wavetank_engine::history::Claim;
use wavetank_engine::ids::{IdVec, JobId, VertexId};

pub(crate) struct Jobs {
    /// For each running job, how many were submitted before it.
    running: IdVec<JobId, Option<u32>>,
    submitted: u32,
    /// The running jobs that need each vertex, in the order of their submission.
    needing: IdVec<VertexId, Vec<JobId>>,
}

impl Jobs {
    pub(super) fn new(graph: &Workload) -> Jobs {
        Jobs { running: graph.jobs.map(|_| None), submitted: 0, needing: graph.vertices.map(|_| Vec::new()) }
    }

    pub fn is_running(&self, job: JobId) -> bool {
        self.running[job].is_some()
    }

    pub fn submission_order(&self, job: JobId) -> Option<u32> {
        self.running[job]
    }

    /// Returns the job on whose behalf the vertex runs.
    pub fn owner(&self, vertex: VertexId) -> Option<JobId> {
        self.needing[vertex].first().copied()
    }

    #[inline]
    pub(super) fn observe(&mut self, claim: &Claim, graph: &Workload) {
        match *claim {
            Claim::JobSubmitted { job } => {
                self.running[job] = Some(self.submitted);
                self.submitted += 1;
                for &vertex in &graph.jobs[job].needs {
                    self.needing[vertex].push(job);
                }
            }
            Claim::JobClosed { job } => {
                self.running[job] = None;
                for &vertex in &graph.jobs[job].needs {
                    self.needing[vertex].retain(|&other| other != job);
                }
            }
            _ => {}
        }
    }
}
