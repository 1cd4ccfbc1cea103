//! What the runs of a campaign have reached, and the scenarios that reached it first.

use wavetank_sim::Stream;

use super::mutation::Outcome;
use crate::explore::choices::Draw;
use crate::explore::faults::Aim;
use crate::explore::observation::Feature;

/// Past this size, the less promising half of the corpus is dropped.
const MOST_ENTRIES: usize = 1024;
/// A feature is rare while no more runs than this have reached it.
const RARE: u16 = 3;

struct Entry {
    outcome: Outcome,
    /// The features that few runs had reached before it.
    rare: Vec<Feature>,
    mutations: u32,
}

pub(crate) struct Corpus {
    /// How many runs have reached each feature, and how often each aim has been tried.
    counts: Vec<u16>,
    entries: Vec<Entry>,
    /// How much each entry promises, as of the last call of [`Corpus::rank`].
    weights: Vec<f64>,
}

impl Corpus {
    pub fn new() -> Corpus {
        Corpus { counts: vec![0; Feature::COUNT], entries: Vec::new(), weights: Vec::new() }
    }

    pub fn tries(&self, aim: Aim) -> u32 {
        self.counts[aim.index()].into()
    }

    /// Whether the run has reached something that no run in the corpus has.
    pub fn is_new(&self, outcome: &Outcome) -> bool {
        outcome.observation.features.iter().any(|feature| self.counts[feature.index()] == 0)
    }

    /// Draws the position of an entry to mutate.
    pub fn choose(&self, rng: &mut Stream) -> Option<usize> {
        rng.weighted(&self.weights)
    }

    pub fn get(&self, position: usize) -> &Outcome {
        &self.entries[position].outcome
    }

    /// A mutation has been run. It may be of an entry, and it may have a new fault with this aim.
    pub fn count_mutation(&mut self, position: Option<usize>, aim: Option<Aim>) {
        if let Some(position) = position {
            self.entries[position].mutations += 1;
        }
        if let Some(aim) = aim {
            self.count(aim);
        }
    }

    /// Counts what the run has reached, and keeps it if any of that is new.
    pub fn add(&mut self, mut outcome: Outcome) {
        let is_new = self.is_new(&outcome);
        let mut rare = std::mem::take(&mut outcome.observation.features);
        for &feature in &rare {
            self.count(feature);
        }
        if is_new {
            rare.retain(|feature| self.counts[feature.index()] <= RARE);
            self.entries.push(Entry { outcome, rare, mutations: 0 });
        }
    }

    /// Works out anew what each entry promises. It may change their positions.
    pub fn rank(&mut self) {
        if self.entries.len() > MOST_ENTRIES {
            let mut entries = std::mem::take(&mut self.entries);
            entries.sort_by_cached_key(|entry| std::cmp::Reverse(self.promise(entry).to_bits()));
            entries.truncate(MOST_ENTRIES / 2);
            self.entries = entries;
        }
        self.weights = self.entries.iter().map(|entry| self.promise(entry)).collect();
    }

    /// An entry promises more the rarer its features still are, the less it has been mutated, the fewer faults it has,
    /// and the less it costs.
    fn promise(&self, entry: &Entry) -> f64 {
        let rarity: f64 = entry.rare.iter().map(|feature| 1.0 / f64::from(self.counts[feature.index()])).sum();
        let Outcome { case, cost, has_results, .. } = &entry.outcome;
        let burden = f64::from(1 + entry.mutations) * (1 + case.drawn_faults.len()) as f64 * *cost as f64;
        // The records of a job that fails are not compared, so such a run can show fewer bugs.
        rarity.sqrt() / burden * if *has_results { 1.0 } else { 0.2 }
    }

    fn count(&mut self, feature: Feature) {
        let count = &mut self.counts[feature.index()];
        *count = count.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::compile::compile;
    use crate::explore::guidance::mutation::Case;
    use crate::explore::observation::Observation;
    use crate::open;

    fn outcome(seed: u64, features: &[&str]) -> Outcome {
        let base = open::bundled("wordcount").unwrap();
        let case =
            Case { model: Arc::new(compile(&base).unwrap()), base: Arc::new(base), seed, drawn_faults: Vec::new() };
        let observation =
            Observation { features: features.iter().map(Feature::of).collect(), ..Observation::default() };
        Outcome { case, observation, cost: 100, has_results: true }
    }

    #[test]
    fn only_runs_that_reach_something_new_are_kept_and_the_one_that_stays_rare_is_mutated_most() {
        let mut corpus = Corpus::new();
        corpus.add(outcome(0, &["common"]));
        corpus.add(outcome(1, &["common", "rare"]));
        for seed in 2..100 {
            corpus.add(outcome(seed, &["common"]));
        }
        corpus.rank();
        let mut rng = Stream::new(0, "test", ());
        let mut chosen = [0; 100];
        for _ in 0..1000 {
            chosen[corpus.get(corpus.choose(&mut rng).unwrap()).case.seed as usize] += 1;
        }
        assert_eq!(chosen[0] + chosen[1], 1000);
        assert!(chosen[1] > 5 * chosen[0] && chosen[0] > 0, "{chosen:?}");
    }
}
