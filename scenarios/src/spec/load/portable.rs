//! A scenario that does not depend on where its files lie: to fingerprint it, and to send it to other machines.

use std::collections::BTreeMap;
use std::path::Path;

use wavetank_sim::stable_hash;

use super::source_paths;
use super::write::lay_out;
use crate::error::Error;
use crate::file::{LARGEST_SOURCE, read_text, write_whole};
use crate::spec::scenario::Scenario;

pub(crate) struct Portable {
    /// It names each source file by a hash of its contents.
    pub text: String,
    inputs: BTreeMap<String, String>,
}

impl Scenario {
    pub(crate) fn portable(&self) -> Result<Portable, Error> {
        let (mut table, mut inputs) = (self.to_stated_table(), BTreeMap::new());
        for path in source_paths(&mut table) {
            let contents = read_text(Path::new(path), LARGEST_SOURCE)?;
            *path = format!("input-{:016x}", stable_hash(&contents));
            inputs.insert(path.clone(), contents);
        }
        Ok(Portable { text: lay_out(&table), inputs })
    }

    /// Saves it with a copy of each source file beside it, so that the folder can be moved.
    #[doc(hidden)]
    pub fn pack(&self, path: &Path) -> Result<(), Error> {
        let Portable { text, inputs } = self.portable()?;
        let files = inputs.iter().map(|(name, contents)| (path.with_file_name(name), contents));
        files
            .chain([(path.into(), &text)])
            .try_for_each(|(path, text)| write_whole(&path, |file| file.write_all(text.as_bytes())))
    }
}
