//! A vertex's lag: the time that the driver takes to prepare it, once its first task could run.

use std::collections::BTreeMap;

use wavetank_sim::Time;

use crate::graph::Workload;
use crate::ids::{TaskId, VertexId};
use crate::message::{Cx, Token};

#[derive(PartialEq)]
enum Lag {
    UnderWay,
    Over,
}

/// The lags that have begun.
#[derive(Default)]
pub struct VertexLags(BTreeMap<VertexId, Lag>);

impl VertexLags {
    /// Begins the lag of each vertex that these tasks belong to, unless it has begun. Returns whether all are over.
    pub fn prepare(&mut self, graph: &Workload, tasks: &[TaskId], cx: &mut Cx) -> bool {
        let mut are_over = true;
        for &task in tasks {
            let duration = graph.vertex(task).cost.lag;
            if duration > Time::ZERO {
                let vertex = graph.vertex_id(task);
                let lag = self.0.entry(vertex).or_insert_with(|| {
                    cx.set_timer(duration, Token::LagOver(vertex));
                    Lag::UnderWay
                });
                are_over &= *lag == Lag::Over;
            }
        }
        are_over
    }

    pub fn handle_timer(&mut self, vertex: VertexId) {
        self.0.insert(vertex, Lag::Over);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::testing::*;
    use crate::graph::Exchange;

    #[test]
    fn a_vertex_is_prepared_once_for_all_its_tasks() {
        let mut setup = map_reduce(Exchange::Blocking);
        setup.graph.vertices[MAP].cost.lag = Time::from_secs(2);
        let mut sim = TestSimulation::new(&setup);
        let mut lags = VertexLags::default();
        assert!(lags.prepare(&setup.graph, &[REDUCE_0], &mut sim.cx()));
        assert!(!lags.prepare(&setup.graph, &[MAP_0], &mut sim.cx()));

        sim.next_input();
        assert_eq!(sim.sim.now(), Time::from_secs(2));
        lags.handle_timer(MAP);
        assert!(lags.prepare(&setup.graph, &[MAP_1], &mut sim.cx()));
    }
}
