//! A story and its lines.

use std::fmt;

use wavetank_engine::ids::AttemptId;
use wavetank_sim::Time;

use crate::describe;

/// The chain of causes in a run, from each fault to the verdict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Story {
    pub lines: Vec<Line>,
}

/// One step of a story.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Line {
    pub at: Time,
    pub text: String,
    pub role: Role,
    /// The attempt that it is about, or the first of several.
    pub attempt: Option<AttemptId>,
}

/// The part that a line plays in its story.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    Fault,
    Step,
    /// The step at which things went wrong.
    TurningPoint,
    /// The last line.
    Verdict,
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.lines {
            let mark = if line.role == Role::TurningPoint { "WRONG: " } else { "" };
            writeln!(f, "  {:>9}  {mark}{}", describe::time(line.at), line.text.replace(char::is_control, " "))?;
        }
        Ok(())
    }
}
