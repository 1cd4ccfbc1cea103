//! A form of a scenario that does not depend on where its files lie. It serves to fingerprint the scenario, and to send
//! it to other machines.

use std::collections::BTreeMap;
use std::path::Path;

use wavetank_sim::stable_hash;

use super::layout::lay_out;
use super::prune::to_stated_table;
use crate::error::Error;
use crate::file::{LARGEST_SOURCE, read_text, write_whole};
use crate::spec::scenario::Scenario;
use crate::spec::table::source_paths;

pub(crate) struct Portable {
    /// The scenario's TOML, which names each source file by a hash of its contents.
    pub text: String,
    /// The contents of each source file, by that name.
    inputs: BTreeMap<String, String>,
}

impl Portable {
    pub fn new(scenario: &Scenario) -> Result<Portable, Error> {
        let mut table = to_stated_table(scenario);
        let mut inputs = BTreeMap::new();
        for path in source_paths(&mut table) {
            let contents = read_text(Path::new(path), LARGEST_SOURCE)?;
            *path = format!("input-{:016x}", stable_hash(&contents));
            inputs.insert(path.clone(), contents);
        }
        Ok(Portable { text: lay_out(&table), inputs })
    }

    /// Saves the scenario with a copy of each source file beside it, so that the folder can be moved.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        for (name, contents) in &self.inputs {
            write_whole(&path.with_file_name(name), |file| file.write_all(contents.as_bytes()))?;
        }
        write_whole(path, |file| file.write_all(self.text.as_bytes()))
    }
}
