//! The draws that building a scenario needs.

use wavetank_sim::{Stream, Time};

pub(super) trait Draw {
    /// Draws one of the items. An item that is listed twice is twice as likely.
    fn one_of<T: Clone>(&mut self, items: &[T]) -> T;
    /// Draws one of these numbers of milliseconds.
    fn millis(&mut self, choices: &[u64]) -> Time;
    /// Calls `draw` with this probability.
    fn maybe<T>(&mut self, probability: f64, draw: impl FnOnce(&mut Self) -> T) -> Option<T>;
    /// Draws one item of an iterator. It makes one draw even if there are no items.
    fn any_of<I: Iterator + Clone>(&mut self, items: I) -> Option<I::Item>;
    /// Draws a position, each as likely as its weight. Returns `None` if no weight is positive.
    fn weighted(&mut self, weights: &[f64]) -> Option<usize>;
    /// Draws whole milliseconds, from about a hundredth of `longest` up to it, with every order of magnitude as likely.
    fn span(&mut self, longest: Time) -> Time;
}

impl Draw for Stream {
    fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        self.pick(items).clone()
    }

    fn millis(&mut self, choices: &[u64]) -> Time {
        Time::from_millis(self.one_of(choices))
    }

    fn maybe<T>(&mut self, probability: f64, draw: impl FnOnce(&mut Stream) -> T) -> Option<T> {
        self.chance(probability).then(|| draw(self))
    }

    fn any_of<I: Iterator + Clone>(&mut self, mut items: I) -> Option<I::Item> {
        let count = items.clone().count();
        items.nth(self.below(count as u64) as usize)
    }

    fn weighted(&mut self, weights: &[f64]) -> Option<usize> {
        let mut left = self.unit() * weights.iter().sum::<f64>();
        weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        })
    }

    fn span(&mut self, longest: Time) -> Time {
        let ceiling = longest.min(Time::LONGEST).as_millis_f64() as u64 >> self.below(7);
        Time::from_millis((ceiling - self.below(ceiling / 2 + 1)).max(1))
    }
}
