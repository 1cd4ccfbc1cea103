//! A savepoint is the last checkpoint of a job that has committed all that it covers. A later job finds the state in it
//! by id, and may have another parallelism.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use wavetank_sim::Store;

use crate::driver::leadership::{JobStatus, Journal};
use crate::graph::{Holder, Vertex, Workload, key_group_of};
use crate::history::{Abort, JobOutcome};
use crate::ids::{JobId, TaskId, VertexId};
use crate::message::Cx;
use crate::probe::Probe;
use crate::state::{TaskSnapshot, state_key};

pub struct Savepoint<'a> {
    graph: &'a Workload,
    job: JobId,
    origin: u64,
    states: BTreeMap<VertexId, Vec<TaskSnapshot>>,
}

impl<'a> Savepoint<'a> {
    /// The savepoint of this job, if it ended with one.
    pub fn load(graph: &'a Workload, job: JobId, store: &Store) -> Option<Savepoint<'a>> {
        let status = Journal::status(store, job)?;
        if !matches!(status, JobStatus::Ended { outcome: JobOutcome::Stopped | JobOutcome::Succeeded, .. }) {
            return None;
        }
        let checkpoint = Journal::checkpoint(store, job)?;
        let mut states: BTreeMap<VertexId, Vec<TaskSnapshot>> = BTreeMap::new();
        for (task, handle) in checkpoint.handles {
            let (state, _) = TaskSnapshot::load(store, &state_key(job, handle.checkpoint, handle.attempt))?;
            states.entry(graph.vertex_id(task)).or_default().push(state);
        }
        Some(Savepoint { graph, job, origin: checkpoint.origin, states })
    }

    /// When the stream's first record was due, in nanoseconds.
    pub fn origin(&self) -> u64 {
        self.origin
    }

    /// Fails if the savepoint holds state that no part of the new job has an id for. As in Flink, empty state needs none.
    pub fn check_all_state_is_matched(&self, new_job: JobId) -> Result<(), Abort> {
        let graph = self.graph;
        let new_ids = graph.jobs[new_job].vertices.iter().flat_map(|&vertex| &graph.vertices[vertex].state_ids);
        let matched: BTreeSet<_> = new_ids.filter_map(|id| graph.predecessor(id, self.job)).collect();
        for (&vertex, states) in &self.states {
            for old in &graph.vertices[vertex].state_ids {
                let is_empty = |state: &TaskSnapshot| match old.holder {
                    Holder::Operator(position) => state.operators[position].is_empty(),
                    Holder::Source => false,
                };
                if !matched.contains(&(vertex, old.holder)) && !states.iter().all(is_empty) {
                    return Err(Abort::UnmatchedState { vertex, id: old.id.clone() });
                }
            }
        }
        Ok(())
    }

    /// The state that each task of the new job starts with.
    pub fn redistribute(&self, new_job: JobId, cx: &mut Cx) -> BTreeMap<TaskId, Rc<TaskSnapshot>> {
        let mut states = BTreeMap::new();
        for &vertex in &self.graph.jobs[new_job].vertices {
            let vertex = &self.graph.vertices[vertex];
            states.extend(vertex.tasks().zip(self.states_for(vertex, cx).into_iter().map(Rc::new)));
        }
        states
    }

    fn states_for(&self, vertex: &Vertex, cx: &mut Cx) -> Vec<TaskSnapshot> {
        let empty = TaskSnapshot { operators: vec![Vec::new(); vertex.operators.len()], ..TaskSnapshot::default() };
        let mut new = vec![empty; vertex.parallelism as usize];
        let matches = vertex.state_ids.iter().filter_map(|id| Some((id.holder, self.graph.predecessor(id, self.job)?)));
        for (position, (new_holder, (old_vertex, old_holder))) in matches.enumerate() {
            let old = &self.states[&old_vertex];
            let is_rescaled = old.len() != new.len();
            if is_rescaled {
                cx.record(Probe::STATE_RESCALED.into());
            }
            // A task counts as finished only if all the state that it takes over does.
            let have_all_finished = old.iter().all(|state| state.has_finished);
            for (index, state) in new.iter_mut().enumerate() {
                let has_finished = if is_rescaled { have_all_finished } else { old[index].has_finished };
                state.has_finished = has_finished && (position == 0 || state.has_finished);
            }
            match (old_holder, new_holder) {
                (Holder::Operator(from), Holder::Operator(to)) => move_keyed_state(old, from, &mut new, to, vertex),
                _ => move_source_state(old, &mut new),
            }
        }
        new
    }
}

/// At the same parallelism each task keeps its records. Otherwise each goes to the task that owns its key group.
fn move_keyed_state(old: &[TaskSnapshot], from: usize, new: &mut [TaskSnapshot], to: usize, vertex: &Vertex) {
    let key_groups = vertex.max_parallelism.expect("a stream has key groups");
    for (index, state) in old.iter().enumerate() {
        for record in &state.operators[from] {
            let owner = key_group_of(&record.key, key_groups) * vertex.parallelism / key_groups;
            let target = if old.len() == new.len() { index } else { owner as usize };
            new[target].operators[to].push(record.clone());
        }
    }
}

/// At the same parallelism each task keeps its parts of the source. Otherwise they go to the tasks in turn.
fn move_source_state(old: &[TaskSnapshot], new: &mut [TaskSnapshot]) {
    // A task that gets no part must not start the source from its beginning.
    for state in new.iter_mut() {
        state.cursors.get_or_insert_default();
    }
    for (index, state) in old.iter().enumerate() {
        for &cursor in state.cursors.iter().flatten() {
            let target = if old.len() == new.len() { index } else { cursor.part as usize % new.len() };
            new[target].cursors.get_or_insert_default().push(cursor);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Cursor;

    #[test]
    fn rescaling_deals_out_the_parts_of_a_source_and_leaves_spare_tasks_without_any() {
        let cursor = |part| Cursor { part, parts: 2, concurrent_parts: 1, offset: 5, is_finished: false };
        let old = [TaskSnapshot { cursors: Some(vec![cursor(0), cursor(1)]), ..TaskSnapshot::default() }];
        let mut new = vec![TaskSnapshot::default(); 3];
        move_source_state(&old, &mut new);
        let cursors: Vec<_> = new.into_iter().map(|state| state.cursors).collect();
        assert_eq!(cursors, [Some(vec![cursor(0)]), Some(vec![cursor(1)]), Some(vec![])]);
    }
}
