//! The trait that every operator implements.

use std::sync::Arc;

use super::context::TaskContext;
use super::error::TaskError;
use crate::record::Record;

/// What an operator's output depends on.
///
/// Recovery relies on it: if a task may yield other records when it runs again, the driver also redoes the tasks that
/// read the old ones. The `result` check relies on it to know whether a job has one right answer. An operator that
/// claims to depend on less than it does can make a recovered result wrong.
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

/// What an operator's output has in common with its input, whatever the order of the records and the attempt.
///
/// Where a job has no one right answer, the `result` check compares what its operators conserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conservation {
    /// Nothing is promised.
    Unknown,
    /// It yields one record for each.
    Count,
    /// It yields one record for each, whose key depends only on that record's key.
    Keys,
    /// It yields one record for each, with the same value.
    Values,
    /// Both `Keys` and `Values`.
    KeysAndValues,
    /// How often it yields each key depends only on how often its task gets each key on each input.
    KeysOfTask,
    /// `KeysOfTask`, and the values that it yields add up to those that it gets.
    Total,
    /// It passes some of its records on, unchanged.
    Subset,
}

/// One step of a task's computation. Each attempt gets a fresh clone, so fields may hold its state.
///
/// # The order of calls
///
/// 1. [`open`](Self::open), once.
/// 2. In a stream, [`restore`](Self::restore), if the task starts from saved state.
/// 3. [`process`](Self::process) for each record. In a stream, [`snapshot`](Self::snapshot) comes between two records
///    at each checkpoint.
/// 4. [`finish`](Self::finish), after the last record. A stream takes at least one more snapshot after it.
///
/// What an operator pushes onto `out` goes to the next operator of the vertex, and from the last one to the vertex's
/// edges or its sink. Calls take no virtual time: the vertex's cost says how long a task takes. Records from several
/// producers arrive in an order that can differ from one attempt to the next.
///
/// # Errors
///
/// An `Err` fails the attempt, and the operator gets no further call. The driver then tries the task again with a fresh
/// clone, as far as the restart strategy allows. To clean up however an attempt ends, use
/// [`TaskContext::on_completion`].
///
/// # Example
///
/// ```
/// # use wavetank_engine::Record;
/// # use wavetank_engine::operator::{Behaviour, Operator, TaskContext, TaskError};
/// /// Counts the records of its task.
/// #[derive(Clone, Default)]
/// struct Count(i64);
///
/// impl Operator for Count {
///     fn behaviour(&self) -> Behaviour {
///         Behaviour::Aggregate
///     }
///
///     fn process(&mut self, _: Record, _: &mut TaskContext, _: &mut Vec<Record>) -> Result<(), TaskError> {
///         self.0 += 1;
///         Ok(())
///     }
///
///     fn finish(&mut self, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
///         out.push(Record::new(i64::from(task.partition()), self.0));
///         Ok(())
///     }
/// }
/// ```
///
/// In a stream it would also need `snapshot` and `restore`, or a restart would lose the count. `Registry::operator`
/// gives an operator the name by which scenarios use it.
pub trait Operator {
    /// What its output depends on. Recovery and the `result` check rely on this.
    fn behaviour(&self) -> Behaviour;

    /// What its output has in common with its input. It lets the `result` check judge a job that has no one right answer.
    fn conservation(&self) -> Conservation {
        Conservation::Unknown
    }

    /// Called before the first record: the place to read the configuration and register completion callbacks.
    fn open(&mut self, _task: &mut TaskContext) -> Result<(), TaskError> {
        Ok(())
    }

    /// Pushes onto `out` whatever the record yields now. An error fails the attempt.
    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError>;

    /// Called after the last record, to push whatever the operator has held back.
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
    conservation: Conservation,
    make: Arc<dyn Fn() -> Box<dyn Operator> + Send + Sync>,
}

impl OperatorFactory {
    pub fn new(operator: impl Operator + Clone + Send + Sync + 'static) -> OperatorFactory {
        OperatorFactory {
            behaviour: operator.behaviour(),
            conservation: operator.conservation(),
            make: Arc::new(move || Box::new(operator.clone())),
        }
    }

    pub fn behaviour(&self) -> Behaviour {
        self.behaviour
    }

    pub fn conservation(&self) -> Conservation {
        self.conservation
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
