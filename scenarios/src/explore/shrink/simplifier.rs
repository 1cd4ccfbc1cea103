//! Proposes ever simpler scenarios, one edit at a time.

use std::collections::BTreeSet;

use toml::Table;
use wavetank_sim::stable_hash;

use super::edit::{Area, Edit};
use super::{edit, repair};
use crate::compile::Model;
use crate::spec::Scenario;
use crate::spec::write::{to_table, to_toml};

/// Walks from a scenario through ever simpler ones. Its caller says which of them to go on from.
pub(crate) struct Simplifier {
    current: Scenario,
    table: Table,
    area: Area,
    edits: Vec<Edit>,
    /// The index of the next edit to try.
    position: usize,
    /// How many edits have been tried since one was last accepted.
    tried: usize,
    /// The hashes of all scenarios that have been proposed or accepted.
    seen: BTreeSet<u64>,
}

impl Simplifier {
    pub fn new(scenario: Scenario, area: Area) -> Simplifier {
        let mut simplifier = Simplifier {
            current: Scenario::default(),
            table: Table::new(),
            area,
            edits: Vec::new(),
            position: 0,
            tried: 0,
            seen: BTreeSet::new(),
        };
        simplifier.accept(scenario);
        simplifier
    }

    pub fn current(&self) -> &Scenario {
        &self.current
    }

    pub fn into_current(self) -> Scenario {
        self.current
    }

    /// Returns the next valid scenario that is one edit simpler, or `None` when all have been tried.
    pub fn propose(&mut self) -> Option<(Scenario, Model)> {
        while self.tried < self.edits.len() {
            let index = self.position % self.edits.len();
            self.position = index + 1;
            self.tried += 1;
            if let Some(edited) = self.edits[index].apply(&self.current, &self.table)
                && let Some((scenario, model)) = repair::repair(edited)
                && self.seen.insert(stable_hash(&to_toml(&scenario)))
            {
                return Some((scenario, model));
            }
        }
        None
    }

    /// Goes on from this scenario.
    pub fn accept(&mut self, scenario: Scenario) {
        self.seen.insert(stable_hash(&to_toml(&scenario)));
        self.table = to_table(&scenario);
        self.edits = edit::edits(&scenario, &self.table, self.area);
        // The edit that has moved up into the accepted one's place is next.
        self.position = self.position.saturating_sub(1);
        self.tried = 0;
        self.current = scenario;
    }
}
