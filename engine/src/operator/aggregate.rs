//! Operators that see all of a task's records before they emit any. Each emits in ascending order.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::context::TaskContext;
use super::error::TaskError;
use super::interface::{Behaviour, Conservation, Operator, replay};
use crate::record::{Datum, Record};

/// Folds the values of each key with a function that is associative and commutative.
#[derive(Clone)]
pub struct Reduce<F> {
    behaviour: Behaviour,
    conservation: Conservation,
    fold: F,
    totals: BTreeMap<Datum, Datum>,
}

impl<F: Fn(&Datum, &Datum) -> Result<Datum, TaskError>> Reduce<F> {
    pub fn new(behaviour: Behaviour, fold: F) -> Reduce<F> {
        Reduce { behaviour, conservation: Conservation::KeysOfTask, fold, totals: BTreeMap::new() }
    }
}

impl<F: Fn(&Datum, &Datum) -> Result<Datum, TaskError>> Operator for Reduce<F> {
    fn behaviour(&self) -> Behaviour {
        self.behaviour
    }

    fn conservation(&self) -> Conservation {
        self.conservation
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, _: &mut Vec<Record>) -> Result<(), TaskError> {
        match self.totals.entry(record.key) {
            Entry::Vacant(entry) => {
                entry.insert(record.value);
            }
            Entry::Occupied(mut total) => *total.get_mut() = (self.fold)(total.get(), &record.value)?,
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        out.extend(mem::take(&mut self.totals).into_iter().map(|(key, value)| Record { key, value }));
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        self.totals.iter().map(|(key, total)| Record::new(key.clone(), total.clone())).collect()
    }

    fn restore(&mut self, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
        replay(self, state, task)
    }
}

/// Values added by key. The sum wraps, so that it is the same in any order.
pub fn sum() -> impl Operator + Clone {
    let sum = Reduce::new(Behaviour::Combine("sum"), |one: &Datum, other: &Datum| match (one, other) {
        (Datum::Int(one), Datum::Int(other)) => Ok(Datum::Int(one.wrapping_add(*other))),
        _ => Err(TaskError::new(format!("`sum` needs whole numbers, but got {one} and {other}"))),
    });
    Reduce { conservation: Conservation::Total, ..sum }
}

/// Each key once, with the sorted list of its values.
#[derive(Clone, Default)]
pub struct Group(BTreeMap<Datum, Vec<Datum>>);

impl Operator for Group {
    fn behaviour(&self) -> Behaviour {
        Behaviour::Aggregate
    }

    fn conservation(&self) -> Conservation {
        Conservation::KeysOfTask
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, _: &mut Vec<Record>) -> Result<(), TaskError> {
        self.0.entry(record.key).or_default().push(record.value);
        Ok(())
    }

    fn finish(&mut self, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        for (key, mut values) in mem::take(&mut self.0) {
            values.sort();
            out.push(Record::new(key, values));
        }
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        self.0
            .iter()
            .flat_map(|(key, values)| values.iter().map(|value| Record::new(key.clone(), value.clone())))
            .collect()
    }

    fn restore(&mut self, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
        replay(self, state, task)
    }
}

#[derive(Clone, Default)]
pub struct Distinct(BTreeSet<Record>);

impl Operator for Distinct {
    fn behaviour(&self) -> Behaviour {
        Behaviour::Combine("distinct")
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, _: &mut Vec<Record>) -> Result<(), TaskError> {
        self.0.insert(record);
        Ok(())
    }

    fn finish(&mut self, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        out.extend(mem::take(&mut self.0));
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        self.0.iter().cloned().collect()
    }

    fn restore(&mut self, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
        replay(self, state, task)
    }
}

/// Sorts within the task. After a `range` edge that sorts the whole result.
#[derive(Clone, Default)]
pub struct Sort(Vec<Record>);

impl Operator for Sort {
    /// It changes only the order, so as far as any multiset can tell it treats each record alone.
    fn behaviour(&self) -> Behaviour {
        Behaviour::PerRecord
    }

    fn conservation(&self) -> Conservation {
        Conservation::KeysAndValues
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, _: &mut Vec<Record>) -> Result<(), TaskError> {
        self.0.push(record);
        Ok(())
    }

    fn finish(&mut self, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        self.0.sort();
        out.append(&mut self.0);
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        self.0.clone()
    }

    fn restore(&mut self, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
        replay(self, state, task)
    }
}
