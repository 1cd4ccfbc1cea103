//! What a story is about, and so which events it tells and which it would drop first.

use std::collections::BTreeSet;

use wavetank_engine::history::{Claim, JobOutcome};
use wavetank_engine::ids::TaskId;

use super::passage::{Beat, Passage, Passages};
use super::phrase::{Narrator, Phrase, Weight};
use super::turning_point::TurningPoint;
use super::{Role, causes};
use crate::analysis::traced_run::Chronicle;
use crate::history::event::{Event, Subject, Turn, What};

/// The first faults are followed to their end, which tells more than a list of all.
const MOST_FAULTS_FOLLOWED: usize = 4;
/// Any of a failure's faults may be the one that matters.
const MOST_FAULTS_OF_A_FAILURE: usize = 8;

pub(super) struct Plot<'a> {
    chronicle: &'a Chronicle,
    history: &'a [Event],
    violation: &'a str,
    causes: Vec<Option<usize>>,
    /// For each event, the start of its chain of causes.
    roots: Vec<usize>,
    /// The events that lead to the broken check, or to the end of a job that did not succeed.
    spine: BTreeSet<usize>,
    pub followed_faults: BTreeSet<usize>,
    pub faults_left_out: usize,
    /// The tasks that a failure is about. A sound run has none, and needs no context.
    focus: Option<BTreeSet<TaskId>>,
}

impl<'a> Plot<'a> {
    pub fn new(
        chronicle: &'a Chronicle,
        end: usize,
        violation: Option<&'a str>,
        anchors: [Option<usize>; 2],
    ) -> Plot<'a> {
        let (history, setup) = (&chronicle.history[..end], &chronicle.model.setup);
        let (causes, task_of) = (causes::trace(history, setup), |index: usize| history[index].subject(setup).task);
        let mut roots = Vec::new();
        (0..end).for_each(|index| roots.push(causes[index].map_or(index, |cause| roots[cause])));
        let focus = violation.map(|message| {
            let named = setup
                .graph
                .vertices
                .iter()
                .filter(|vertex| message.contains(&format!("{}#", vertex.name)))
                .flat_map(|vertex| vertex.tasks());
            let is_named = |&task: &TaskId| {
                let name = setup.graph.task_name(task);
                message
                    .match_indices(&name)
                    .any(|(at, _)| !message[at + name.len()..].starts_with(|next: char| next.is_ascii_digit()))
            };
            let focus: BTreeSet<TaskId> =
                named.filter(is_named).chain(anchors.into_iter().flatten().filter_map(task_of)).collect();
            // If nothing points at a task, those that ran twice are the likeliest.
            let rerun = (0..end).filter(|&index| causes[index].is_some()).filter_map(task_of);
            if focus.is_empty() { rerun.collect() } else { focus }
        });
        let is_end = |&index: &usize| match history[index].claim() {
            Some(Claim::JobEnded { outcome, .. }) => *outcome != JobOutcome::Succeeded,
            Some(Claim::TaskLaunched { who, .. }) => {
                causes[index].is_some() && focus.as_ref().is_some_and(|it| it.contains(&who.task))
            }
            _ => false,
        };
        let mut spine = BTreeSet::new();
        for end in (0..end).filter(is_end).chain(anchors.into_iter().flatten()) {
            std::iter::successors(Some(end), |&step| causes[step])
                .take_while(|&step| spine.insert(step))
                .for_each(drop);
        }
        let mut faults: Vec<usize> =
            (0..end).filter(|&index| matches!(history[index].what, What::Turn(Turn::FaultFired(_)))).collect();
        faults.sort_by_key(|fault| !spine.contains(fault));
        let left_out =
            faults.split_off(faults.len().min(violation.map_or(MOST_FAULTS_FOLLOWED, |_| MOST_FAULTS_OF_A_FAILURE)));
        Plot {
            chronicle,
            history,
            violation: violation.unwrap_or_default(),
            causes,
            roots,
            spine,
            followed_faults: faults.into_iter().collect(),
            faults_left_out: left_out.len(),
            focus,
        }
    }

    pub fn passages(&self, turning_point: Option<&TurningPoint>, broke_at: Option<usize>) -> Vec<Passage> {
        let (mut narrator, mut passages) = (Narrator::new(self.chronicle), Passages::default());
        let setup = &self.chronicle.model.setup;
        for (index, event) in self.history.iter().enumerate() {
            let beat = |event: &Event, role, priority, phrase: Phrase| {
                let (Subject { task, attempt, .. }, cause) = (event.subject(setup), self.causes[index]);
                let topic = task.map_or_else(|| phrase.subject.clone(), |task| setup.graph.task_name(task));
                Beat { index, cause, at: event.at, role, attempt, priority, phrase, topic }
            };
            let (phrase, point) =
                (narrator.tell(event), turning_point.filter(|point| point.index.min(self.history.len() - 1) == index));
            if let Some(point) = point {
                let shown =
                    point.instead.as_ref().filter(|instead| !point.is_wrong && instead.at <= event.at).unwrap_or(event);
                passages.add(beat(
                    shown,
                    Role::TurningPoint,
                    u8::MAX,
                    Phrase::whole(Weight::Notable, point.tell(self.chronicle, &narrator)),
                ));
            }
            // Once the wrong step is known, the store's contents matter only where the violation names them.
            let is_aside = turning_point.is_some()
                && matches!(event.what, What::Fact(_))
                && !self.violation.contains(&phrase.subject);
            let (role, priority) = match phrase.weight {
                Weight::Fault => (Role::Fault, self.priority(index, Weight::Fault)),
                _ if point.is_some_and(|point| point.is_wrong) => (Role::Step, None),
                _ if broke_at == Some(index) => {
                    (turning_point.map_or(Role::TurningPoint, |_| Role::Step), Some(u8::MAX))
                }
                weight => (Role::Step, self.priority(index, weight).filter(|_| !is_aside)),
            };
            if let Some(priority) = priority {
                passages.add(beat(event, role, priority, phrase));
            } else if let Some(&Claim::EpochRaised { epoch }) = event.claim() {
                passages.raise_epoch(event.at, epoch);
            }
            narrator.advance(event);
        }
        passages.all
    }

    /// `None` for an event that is not told.
    fn priority(&self, index: usize, weight: Weight) -> Option<u8> {
        let task = self.history[index].subject(&self.chronicle.model.setup).task;
        let root = self.roots[index];
        let is_followed =
            self.followed_faults.contains(&root) || !matches!(self.history[root].what, What::Turn(Turn::FaultFired(_)));
        let is_in_focus = self.focus.as_ref().is_some_and(|focus| task.is_none_or(|task| focus.contains(&task)));
        match weight {
            _ if !is_followed => None,
            Weight::Fault => Some(5),
            Weight::Notable if self.spine.contains(&index) => Some(4),
            Weight::Notable if is_in_focus => Some(3),
            Weight::Notable => Some(2),
            Weight::Context if is_in_focus => Some(1),
            _ => None,
        }
    }
}
