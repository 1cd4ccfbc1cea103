//! The operators of one attempt, each taking the records of the one before it.

use super::context::TaskContext;
use super::error::TaskError;
use super::interface::{Operator, OperatorFactory, process_all};
use crate::record::Record;

#[derive(Default)]
pub struct Chain(Vec<Box<dyn Operator>>);

impl Chain {
    pub fn open(factories: &[OperatorFactory], task: &mut TaskContext) -> Result<Chain, TaskError> {
        let mut operators: Vec<_> = factories.iter().map(|factory| factory.make()).collect();
        operators.iter_mut().try_for_each(|operator| operator.open(task))?;
        Ok(Chain(operators))
    }

    pub(crate) fn snapshot(&self) -> Vec<Vec<Record>> {
        self.0.iter().map(|operator| operator.snapshot()).collect()
    }

    pub(crate) fn restore(&mut self, states: Vec<Vec<Record>>, task: &mut TaskContext) -> Result<(), TaskError> {
        self.0.iter_mut().zip(states).try_for_each(|(operator, state)| operator.restore(state, task))
    }

    /// Passes records of one input through all operators.
    pub fn process(
        &mut self,
        input: usize,
        records: Vec<Record>,
        task: &mut TaskContext,
    ) -> Result<Vec<Record>, TaskError> {
        task.set_input(input);
        self.0.iter_mut().try_fold(records, |records, operator| process_all(operator.as_mut(), records, task))
    }

    pub fn finish(&mut self, task: &mut TaskContext) -> Result<Vec<Record>, TaskError> {
        task.set_input(0);
        self.0.iter_mut().try_fold(Vec::new(), |records, operator| {
            let mut out = process_all(operator.as_mut(), records, task)?;
            operator.finish(task, &mut out)?;
            Ok(out)
        })
    }
}
