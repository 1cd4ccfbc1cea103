//! Pipelined outputs: which tasks have data in their pipes. A worker keeps that data until the driver releases it.

use std::collections::BTreeMap;

use crate::driver::cluster::WorkerRegistry;
use crate::graph::Workload;
use crate::history::AttemptRef;
use crate::ids::TaskId;
use crate::message::{Cx, Order};

pub struct Pipes<'a> {
    graph: &'a Workload,
    open: BTreeMap<TaskId, AttemptRef>,
}

impl<'a> Pipes<'a> {
    pub fn new(graph: &'a Workload) -> Pipes<'a> {
        Pipes { graph, open: BTreeMap::new() }
    }

    pub fn have_data(&self, task: TaskId) -> bool {
        self.open.contains_key(&task)
    }

    /// The attempt has begun to produce, or has finished.
    pub fn open(&mut self, who: AttemptRef) {
        if self.has_pipelined_output(who.task) {
            self.open.insert(who.task, who);
        }
    }

    /// Frees what is left in the task's pipes. Its consumers no longer count on them.
    pub fn close(&mut self, task: TaskId, workers: &mut WorkerRegistry, cx: &mut Cx) {
        if let Some(who) = self.open.remove(&task) {
            self.discard(who, workers, cx);
        }
    }

    /// Frees the pipes of an attempt whose output will not be used.
    pub fn discard(&self, who: AttemptRef, workers: &mut WorkerRegistry, cx: &mut Cx) {
        if self.has_pipelined_output(who.task) {
            workers.send(who.worker, Order::ReleasePipes(who.attempt), cx);
        }
    }

    fn has_pipelined_output(&self, task: TaskId) -> bool {
        self.graph.pipelined(&self.graph.vertex(task).outputs).next().is_some()
    }
}

#[cfg(test)]
mod tests {
    use wavetank_sim::Incarnation;

    use super::*;
    use crate::driver::testing::*;
    use crate::graph::Exchange;
    use crate::ids::WorkerId;

    #[test]
    fn only_a_producer_has_pipes_and_closing_them_tells_its_worker() {
        let setup = map_reduce(Exchange::Pipelined);
        let env = environment(&setup);
        let mut sim = TestSimulation::new(&setup);
        let mut workers = WorkerRegistry::new(&env);
        workers.register(WorkerId(0), Incarnation(0), &mut sim.cx());
        let mut pipes = Pipes::new(&setup.graph);
        pipes.open(attempt(MAP_0, 0, 0));
        pipes.open(attempt(REDUCE_0, 1, 0));
        assert!(pipes.have_data(MAP_0) && !pipes.have_data(REDUCE_0));

        pipes.close(MAP_0, &mut workers, &mut sim.cx());
        assert!(!pipes.have_data(MAP_0));
        assert!(workers.get(WorkerId(0)).unwrap().has_unacknowledged_orders());
    }
}
