//! Keeps a command from writing over what it has read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Error;

pub(super) struct Inputs(BTreeSet<PathBuf>);

impl Inputs {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Inputs {
        let mut files = BTreeSet::new();
        for path in paths {
            // A rolling event log is a folder of files.
            let parts = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let places = parts.chain([path.clone()]).filter_map(|path| path.canonicalize().ok());
            files.extend(places.filter(|place| place.is_file()));
        }
        Inputs(files)
    }

    /// Refuses a folder that is to be replaced as a whole, if an input lies in it.
    pub fn check_replaced_folder(&self, folder: &Path) -> Result<(), Error> {
        let Ok(folder) = folder.canonicalize() else { return Ok(()) };
        match self.0.iter().find(|input| input.starts_with(&folder)) {
            Some(input) => Err(Error::new(input.display(), "this is an input; give --out another folder")),
            None => Ok(()),
        }
    }

    /// Refuses an output that is an input, and a file that two outputs name.
    pub fn check_outputs<'a>(&self, outputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Error> {
        let mut taken = BTreeSet::new();
        for output in outputs.into_iter().filter(|output| output.is_file() || !output.exists()) {
            let place = output.canonicalize().or_else(|_| std::path::absolute(output)).unwrap_or(output.clone());
            if self.0.contains(&place) {
                return Err(Error::new(output.display(), "this is an input; write to another file"));
            } else if !taken.insert(place) {
                return Err(Error::new(output.display(), "two options write to this file; give each its own"));
            }
        }
        Ok(())
    }

    /// Refuses a folder for records in which an input would be taken for a part of an earlier run.
    pub fn check_record_folder(&self, folder: &Path) -> Result<(), Error> {
        let Ok(folder) = folder.canonicalize() else { return Ok(()) };
        let is_part = |input: &&PathBuf| {
            input.ancestors().nth(2) == Some(&folder)
                && input.file_name().is_some_and(|name| name.to_string_lossy().starts_with("part-"))
        };
        match self.0.iter().find(is_part) {
            Some(input) => Err(Error::new(input.display(), "this is an input; write the records to another folder")),
            None => Ok(()),
        }
    }
}
