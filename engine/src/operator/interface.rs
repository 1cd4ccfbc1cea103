//! The trait that every operator implements.

use std::sync::Arc;

use super::context::TaskContext;
use super::error::TaskError;
use crate::record::Record;

/// What an operator's output depends on. Recovery and the `result` check rely on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Behaviour {
    /// On each record alone.
    PerRecord,
    /// On which records the task gets, but not on their order.
    Aggregate,
    /// An aggregate by key that can be applied in parts: applied again to its own outputs, it gives what it would
    /// have given for all their inputs. Operators with the same name must do the same.
    Combine(&'static str),
    /// On the order of each key's values too.
    KeyOrder,
    /// On the order of the records too.
    OrderSensitive,
    /// On the attempt.
    Random,
}

/// One step of a task. Each attempt gets a fresh clone, so fields may hold its state.
pub trait Operator {
    /// What its output depends on. Recovery and the `result` check rely on this.
    fn behaviour(&self) -> Behaviour;

    /// Called before the first record: the place to read the configuration and register completion callbacks.
    fn open(&mut self, _task: &mut TaskContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// Pushes onto `out` whatever the record yields now. An error fails the attempt.
    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError>;

    /// Called after the last record.
    fn finish(&mut self, _task: &mut TaskContext, _out: &mut Vec<Record>) -> Result<(), TaskError> {
        Ok(())
    }

    /// In a stream: the state, for a checkpoint. When parallelism changes, each record goes to the task that owns its key.
    fn snapshot(&self) -> Vec<Record> {
        Vec::new()
    }

    /// In a stream: takes records of a snapshot, after `open` and before the first record. After a change of parallelism
    /// they come from several tasks, and a key may come more than once.
    fn restore(&mut self, _state: Vec<Record>, _task: &mut TaskContext) -> Result<(), TaskError> {
        Ok(())
    }
}

/// Makes an operator for each attempt.
#[derive(Clone)]
pub struct OperatorFactory {
    behaviour: Behaviour,
    make: Arc<dyn Fn() -> Box<dyn Operator> + Send + Sync>,
}

impl OperatorFactory {
    pub fn new(operator: impl Operator + Clone + Send + Sync + 'static) -> OperatorFactory {
        OperatorFactory { behaviour: operator.behaviour(), make: Arc::new(move || Box::new(operator.clone())) }
    }

    pub fn behaviour(&self) -> Behaviour {
        self.behaviour
    }

    pub(super) fn make(&self) -> Box<dyn Operator> {
        (self.make)()
    }
}

pub(super) fn process_all(
    operator: &mut dyn Operator,
    records: Vec<Record>,
    task: &mut TaskContext,
) -> Result<Vec<Record>, TaskError> {
    let mut out = Vec::new();
    for record in records {
        operator.process(record, task, &mut out)?;
    }
    Ok(out)
}

/// Restores an operator whose snapshot is records that it could have been given, and that emits nothing before its end.
pub(super) fn replay(operator: &mut dyn Operator, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
    process_all(operator, state, task).map(drop)
}
