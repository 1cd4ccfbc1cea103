//! The story of a run: from each fault, through what the driver believed and did, to the end or the broken check.
//!
//! It is made from the history alone. Each event is put in words and traced to its cause, like events
//! are merged, and the passages that matter most to the plot are kept.

mod causes;
mod passage;
mod phrase;
mod plot;
mod turning_point;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use passage::Passage;
use phrase::Narrator;
use plot::Plot;
use turning_point::TurningPoint;
use wavetank_engine::history::{Claim, JobOutcome};
use wavetank_engine::ids::AttemptId;
use wavetank_sim::Time;

use crate::analysis::traced_run::Chronicle;
use crate::describe::{self, count};
use crate::history::event::{Event, Turn, What};
use crate::run::Violation;

const USUAL_LINES: usize = 12;
const LINES_FOR_EACH_FAULT: usize = 3;
const MOST_LINES: usize = 22;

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
        self.lines.iter().try_for_each(|line| {
            let mark = if line.role == Role::TurningPoint { "WRONG: " } else { "" };
            writeln!(f, "  {:>9}  {mark}{}", describe::time(line.at), line.text.replace(char::is_control, " "))
        })
    }
}

impl Chronicle {
    pub fn story(&self) -> Story {
        let violation = self.run.flaw();
        let broke_at = violation.as_ref().and_then(|it| it.event).map(|index| index as usize);
        let is_over = |event: &Event| event.what == What::Turn(Turn::Healed) && self.run.virtual_time <= event.at;
        let end =
            broke_at.map(|index| index + 1).or(self.history.iter().position(is_over)).unwrap_or(self.history.len());
        let turning_point = TurningPoint::find(self);
        let end = end.max(turning_point.as_ref().map_or(0, |point| point.index + 1)).min(self.history.len());
        let message = violation.as_ref().filter(|it| it.check != "expect").map(|it| &*it.message);
        let plot = Plot::new(
            self,
            end,
            message,
            [broke_at, turning_point.as_ref().filter(|it| it.is_wrong).map(|it| it.index)],
        );

        let mut passages = plot.passages(turning_point.as_ref(), broke_at);
        let anchor =
            turning_point.map(|point| point.index).or(broke_at).unwrap_or(if message.is_some() { end } else { 0 });
        passages.sort_by_key(|passage| (Reverse(passage.first.priority), passage.first.index.abs_diff(anchor)));
        passages.truncate(MOST_LINES.min(USUAL_LINES + LINES_FOR_EACH_FAULT * plot.followed_faults.len()));
        passages.sort_by_key(|passage| passage.first.index);
        let mut lines: Vec<Line> = passages.into_iter().map(Passage::into_line).collect();

        let text = match violation {
            Some(violation) if violation.check == Violation::INCONCLUSIVE => violation.message,
            Some(violation) => format!("the check `{}` breaks: {}", violation.check, violation.message),
            None => self.happy_ending(plot.faults_left_out),
        };
        let at = broke_at.map_or(self.run.virtual_time, |index| self.history[index].at);
        let attempt = broke_at.and_then(|index| self.history[index].subject(&self.model.setup).attempt);
        lines.push(Line { at: at.max(lines.last().map_or(at, |last| last.at)), text, role: Role::Verdict, attempt });
        Story { lines }
    }

    fn happy_ending(&self, faults_left_out: usize) -> String {
        let succeeded = self.run.jobs.iter().filter(|job| job.ending == Some(JobOutcome::Succeeded)).count();
        let jobs = match &self.run.jobs[..] {
            [only] if succeeded == 1 => format!("{} has succeeded, and ", describe::job(&only.name)),
            [_] => String::new(),
            all => format!("{succeeded} of {} have succeeded, and ", count(all.len(), "job")),
        };
        let rest = (faults_left_out > 0).then(|| format!(" ({} not told here)", count(faults_left_out, "more fault")));
        format!("{jobs}every check has held{}", rest.unwrap_or_default())
    }

    /// For each attempt that is not simply its task's first, the chain of events that led to it, the earliest first.
    #[doc(hidden)]
    pub fn reasons(&self) -> BTreeMap<AttemptId, Vec<(Time, String)>> {
        const LONGEST_CHAIN: usize = 4;
        let causes = causes::trace(&self.history, &self.model.setup);
        let (mut narrator, mut told, mut reasons) = (Narrator::new(self), BTreeMap::new(), BTreeMap::new());
        let wanted: BTreeSet<usize> = causes.iter().flatten().copied().collect();
        for (index, event) in self.history.iter().enumerate() {
            told.extend(wanted.contains(&index).then(|| (index, (event.at, narrator.tell(event).text()))));
            if let (Some(Claim::TaskLaunched { who, .. }), Some(cause)) = (event.claim(), causes[index]) {
                let chain = std::iter::successors(Some(cause), |&step| causes[step]).take(LONGEST_CHAIN);
                reasons.insert(
                    who.attempt,
                    chain.collect::<Vec<_>>().iter().rev().map(|step| told[step].clone()).collect(),
                );
            }
            narrator.advance(event);
        }
        reasons
    }
}
