//! What lasts of a fault until it is lifted.

use std::any::Any;
use std::rc::Rc;

use wavetank_engine::Wire;
use wavetank_sim::Simulation;

/// A lasting change to the simulation, and the way to undo it.
pub(super) trait Effect: Any + SameAs {
    /// Makes the change, unless the fault has already done so. `active` includes this effect.
    fn apply(&self, _sim: &mut Simulation<Wire>, _active: &ActiveEffects) {}

    /// Undoes the change. `active` holds the effects that remain.
    fn undo(&self, sim: &mut Simulation<Wire>, active: &ActiveEffects);
}

/// Compares effects that may be of different types. Deriving `PartialEq` provides it.
pub(super) trait SameAs {
    fn is_same_as(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> SameAs for T {
    fn is_same_as(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// The effects in force, oldest first. Faults may overlap, so an effect is undone only with the last fault that has it.
#[derive(Default)]
pub(super) struct ActiveEffects(Vec<Rc<dyn Effect>>);

impl ActiveEffects {
    pub fn add(&mut self, effect: Rc<dyn Effect>, sim: &mut Simulation<Wire>) {
        self.0.push(effect.clone());
        effect.apply(sim, self);
    }

    pub fn lift(&mut self, effect: &dyn Effect, sim: &mut Simulation<Wire>) {
        let Some(position) = self.position_of(effect) else { return };
        self.0.remove(position);
        if self.position_of(effect).is_none() {
            effect.undo(sim, self);
        }
    }

    pub fn lift_all(&mut self, sim: &mut Simulation<Wire>) {
        while let Some(effect) = self.0.last().cloned() {
            self.lift(&*effect, sim);
        }
    }

    /// Returns the active effects of one type.
    pub fn of_type<E: Effect>(&self) -> impl Iterator<Item = &E> {
        self.0.iter().filter_map(|effect| (&**effect as &dyn Any).downcast_ref())
    }

    fn position_of(&self, effect: &dyn Effect) -> Option<usize> {
        self.0.iter().rposition(|other| effect.is_same_as(&**other))
    }
}
