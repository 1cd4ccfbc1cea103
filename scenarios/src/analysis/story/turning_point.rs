//! Where a run without a safeguard first goes wrong. The same seed with the safeguard on gives the same history up to
//! that step, so the two are simply compared.

use wavetank_engine::Safeguard;
use wavetank_engine::history::Claim;

use super::phrase::{Narrator, list};
use crate::analysis::traced_run::Chronicle;
use crate::history::event::Event;

pub(super) struct TurningPoint {
    /// The first event of the failing run that the sound one does not have at that place.
    pub index: usize,
    /// Whether that event is wrong in itself. If not, something is missing before it.
    pub is_wrong: bool,
    /// What the sound run does there, unless it only leaves the wrong event out.
    pub instead: Option<Event>,
}

impl TurningPoint {
    /// `None` if no safeguard is off, or if the run fails with them too.
    pub fn find(failing: &Chronicle) -> Option<TurningPoint> {
        let mut guarded =
            Some(&failing.scenario).filter(|it| !it.engine.without.is_empty() && !failing.run.passed())?.clone();
        (guarded.engine.without, guarded.expect) = Default::default();
        let sound = guarded.chronicle().ok().filter(|sound| sound.run.passed())?;
        let mut theirs = steps(&sound.history);
        let mut pairs = steps(&failing.history).map(Some).chain([None]).map(|ours| (ours, theirs.next()));
        let (ours, theirs) = pairs.find(|(ours, theirs)| ours.map(|it| it.1) != theirs.map(|it| it.1))?;
        let is_lacking = |step: Option<(usize, &Event)>, other: &[Event]| {
            step.is_some_and(|(_, event)| {
                !other[other.partition_point(|it| it.at < event.at)..]
                    .iter()
                    .take_while(|it| it.at == event.at)
                    .any(|it| it == event)
            })
        };
        let at = |step: Option<(usize, &Event)>| step.map_or(wavetank_sim::Time::MAX, |(_, event)| event.at);
        let is_wrong = at(ours) <= at(theirs) && is_lacking(ours, &sound.history);
        let is_missing = !is_wrong || (at(theirs) <= at(ours) && is_lacking(theirs, &failing.history));
        Some(TurningPoint {
            index: ours.map_or(failing.history.len(), |(index, _)| index),
            is_wrong,
            instead: theirs.filter(|_| is_missing).map(|(_, event)| event.clone()),
        })
    }

    /// The narrator must stand just before the event at `index`.
    pub fn tell(&self, failing: &Chronicle, narrator: &Narrator) -> String {
        let names: Vec<String> =
            failing.scenario.engine.without.iter().map(|it: &Safeguard| format!("`{it}`")).collect();
        let (with, tell) = (format!("With {}", list(&names)), |event| narrator.tell(event).text());
        match (failing.history.get(self.index).filter(|_| self.is_wrong), &self.instead) {
            (Some(wrong), Some(right)) if tell(wrong) == tell(right) => {
                let [ours, theirs] = [wrong, right].map(|event| event.fields(&failing.model.setup));
                let change = ours.iter().find_map(|(key, value)| {
                    theirs
                        .get(key)
                        .filter(|&other| other != value && !other.is_object())
                        .map(|other| (key, value, other))
                });
                match change {
                    Some((key, value, other)) => {
                        format!("{}. {with}, its `{key}` would be {other}, not {value}", tell(wrong))
                    }
                    None => format!("{}. {with} the data would differ", tell(wrong)),
                }
            }
            (Some(wrong), Some(right)) => format!("{}. {with}, instead, {}", tell(wrong), tell(right)),
            (Some(wrong), None) => format!("{}. {with} that would not happen here", tell(wrong)),
            (None, right) => {
                format!("a step is missing. {with}, {}", right.as_ref().map_or("the run ends".into(), tell))
            }
        }
    }
}

/// Without probes, which only say that a safeguard has acted.
fn steps(history: &[Event]) -> impl Iterator<Item = (usize, &Event)> {
    history.iter().enumerate().filter(|(_, event)| !matches!(event.claim(), Some(Claim::Probe { .. })))
}
