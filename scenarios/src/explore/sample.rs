//! The draws that building a scenario needs.

use wavetank_sim::{Stream, Time};

pub(super) trait Dice {
    fn one_of<T: Clone>(&mut self, items: &[T]) -> T;
    fn millis(&mut self, choices: &[u64]) -> Time;
    fn maybe<T>(&mut self, probability: f64, draw: impl FnOnce(&mut Self) -> T) -> Option<T>;
    /// Whole milliseconds, from a hundredth of `longest` up to it, with every order of magnitude as likely.
    fn span(&mut self, longest: Time) -> Time;
}

impl Dice for Stream {
    fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        self.pick(items).clone()
    }

    fn millis(&mut self, choices: &[u64]) -> Time {
        Time::from_millis(self.one_of(choices))
    }

    fn maybe<T>(&mut self, probability: f64, draw: impl FnOnce(&mut Stream) -> T) -> Option<T> {
        self.chance(probability).then(|| draw(self))
    }

    fn span(&mut self, longest: Time) -> Time {
        let ceiling = longest.min(Time::LONGEST).as_millis_f64() as u64 >> self.below(7);
        Time::from_millis((ceiling - self.below(ceiling / 2 + 1)).max(1))
    }
}
