//! The files that the release wrote.

use std::path::{Path, PathBuf};

use crate::support::{Desk, read, repository, scenario_files};

const FOLDER: &str = "tests/released/0.1.0";

pub fn path(name: &str) -> PathBuf {
    repository(FOLDER).join(name)
}

/// The text of a list, without its comments.
pub fn list(name: &str) -> String {
    read(path(name)).split_inclusive('\n').filter(|line| !line.starts_with('#')).collect()
}

pub fn scenarios(folder: &str) -> Vec<PathBuf> {
    let files = scenario_files(&format!("{FOLDER}/{folder}"));
    assert!(!files.is_empty(), "{folder} has no scenarios");
    files.iter().map(|file| repository(file)).collect()
}

/// A folder with a copy of all the files, in which commands may write.
pub fn copy() -> Desk {
    let desk = Desk::new();
    copy_folder(&repository(FOLDER), &desk.path(""));
    desk
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
