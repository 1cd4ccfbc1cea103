//! What all correct runs agree on at one point of a job, as it follows from the declarations of the operators.

use wavetank_engine::operator::{Behaviour, Conservation, OperatorFactory};

/// The aspects of the records of all tasks together that are the same in every correct run.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Aspects {
    /// The records themselves, once [`Certainty::pending`] has been applied to them.
    pub records: bool,
    /// How often each key comes, and how often each value.
    pub keys: bool,
    pub values: bool,
    pub count: bool,
    /// The sum of the values.
    pub total: bool,
}

impl Aspects {
    const ALL: Aspects = Aspects { records: true, keys: true, values: true, count: true, total: true };

    fn and(self, other: Aspects) -> Aspects {
        Aspects {
            records: self.records && other.records,
            keys: self.keys && other.keys,
            values: self.values && other.values,
            count: self.count && other.count,
            total: self.total && other.total,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Certainty<'a> {
    pub agreed: Aspects,
    /// Whether the runs agree on which task has which records.
    pub is_placed: bool,
    /// Whether they agree on the order of each task's records.
    pub is_ordered: bool,
    /// A combining operator that has seen only parts of each key.
    pub pending: Option<&'a OperatorFactory>,
    /// Whether an operator has been left out that drops some records. A run then has a part of what is agreed.
    pub is_upper_bound: bool,
}

impl<'a> Certainty<'a> {
    /// That of a source whose tasks each read their own part.
    pub const FULL: Certainty<'a> =
        Certainty { agreed: Aspects::ALL, is_placed: true, is_ordered: true, pending: None, is_upper_bound: false };

    pub fn is_exact(self) -> bool {
        self.agreed.records && self.is_placed && self.pending.is_none() && !self.is_upper_bound
    }

    /// Returns the certainty of two inputs together.
    pub fn with(self, other: Certainty<'a>) -> Option<Certainty<'a>> {
        let mut agreed = self.agreed.and(other.agreed);
        let is_upper_bound = self.is_upper_bound || other.is_upper_bound;
        let pending = self.pending.or(other.pending);
        agreed.records &=
            self.pending.zip(other.pending).is_none_or(|(one, other)| one.behaviour() == other.behaviour());
        agreed.records &= pending.is_none() || !is_upper_bound;
        Certainty { agreed, is_placed: self.is_placed && other.is_placed, is_ordered: false, pending, is_upper_bound }
            .if_any()
    }

    /// Returns the certainty after an operator whose output depends on no more than `behaviour` says. Returns `None` if
    /// that does not settle the records.
    pub fn after(self, operator: &'a OperatorFactory, behaviour: Behaviour) -> Option<Certainty<'a>> {
        let settled = Certainty { agreed: Aspects::ALL, pending: None, ..self };
        match behaviour {
            _ if !self.agreed.records => None,
            Behaviour::PerRecord if self.pending.is_none() => Some(settled),
            Behaviour::Aggregate if self.is_exact() => Some(settled),
            Behaviour::KeyOrder | Behaviour::OrderSensitive if self.is_exact() && self.is_ordered => Some(settled),
            Behaviour::Combine(_)
                if !self.is_upper_bound && self.pending.is_none_or(|pending| pending.behaviour() == behaviour) =>
            {
                if self.is_placed {
                    return Some(settled);
                }
                let total = self.agreed.total && operator.conservation() == Conservation::Total;
                Some(Certainty {
                    agreed: Aspects { records: true, total, ..Aspects::default() },
                    pending: Some(operator),
                    ..self
                })
            }
            _ => None,
        }
    }

    /// Returns what is left after an operator whose records are not settled, or `None` if nothing is.
    pub fn conserved_by(self, operator: &OperatorFactory) -> Option<Certainty<'a>> {
        let Aspects { keys, values, count, total, .. } = self.agreed;
        let none = Aspects::default();
        let keys_by_task = keys && self.is_placed && !self.is_upper_bound;
        let mut is_upper_bound = self.is_upper_bound;
        let agreed = match operator.conservation() {
            Conservation::KeysAndValues => Aspects { keys, values, count, total, ..none },
            Conservation::Keys => Aspects { keys, count, ..none },
            Conservation::Values => Aspects { values, count, total, ..none },
            Conservation::Count => Aspects { count, ..none },
            Conservation::KeysOfTask => Aspects { keys: keys_by_task, count: keys_by_task, ..none },
            Conservation::Total => {
                Aspects { keys: keys_by_task, count: keys_by_task, total: total && !is_upper_bound, ..none }
            }
            Conservation::Subset => {
                is_upper_bound = true;
                Aspects { records: self.agreed.records && self.pending.is_none(), keys, values, count, total: false }
            }
            _ => none,
        };
        Certainty { agreed, is_ordered: false, pending: None, is_upper_bound, ..self }.if_any()
    }

    fn if_any(self) -> Option<Certainty<'a>> {
        (self.agreed != Aspects::default()).then_some(self)
    }
}
