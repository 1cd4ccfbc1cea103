//! Each attempt writes a file of its own, so no two attempts can meet.

use super::interface::{FileLayout, Target};
use crate::environment::Environment;
use crate::history::AttemptRef;
use crate::message::Cx;
use crate::shuffle_file::{FileName, ShuffleFile};
use crate::worker::shuffle::files::OutputFiles;

pub struct PerAttempt;

impl FileLayout for PerAttempt {
    fn open(&self, _: &Environment, who: AttemptRef, _: u32, _: &mut OutputFiles, _: &mut Cx) -> Target {
        Target::in_place(ShuffleFile { worker: who.worker, name: FileName::Attempt(who.attempt) })
    }
}
