//! Events become passages: like events that follow from the same things are told as one, and so are the rounds of a loop.

use std::collections::BTreeMap;

use wavetank_engine::ids::{AttemptId, Epoch};
use wavetank_sim::Time;

use super::phrase::{Phrase, list};
use super::{Line, Role};
use crate::describe;

/// From the third time on, the same words tell nothing new.
const MOST_RETELLINGS: usize = 2;
/// Events this close are told as simultaneous.
const MOMENT: Time = Time::from_millis(20);

/// One event that is to be told.
pub(super) struct Beat {
    /// Where in the history it is, and where its cause is.
    pub index: usize,
    pub cause: Option<usize>,
    pub at: Time,
    pub role: Role,
    pub attempt: Option<AttemptId>,
    /// Higher ones are kept first.
    pub priority: u8,
    pub phrase: Phrase,
    /// Its subject without the attempt's number.
    pub topic: String,
}

pub(super) struct Passage {
    pub first: Beat,
    subjects: Vec<String>,
    last_at: Time,
    repeats: usize,
    epochs: Option<(Epoch, Epoch)>,
}

impl Passage {
    pub fn into_line(self) -> Line {
        let Beat { at, role, attempt, phrase, .. } = self.first;
        let mut text = match self.subjects.len() {
            1 => phrase.text(),
            _ => format!("{}{}{}", phrase.opening, list(&self.subjects), phrase.closing[1]),
        };
        text.extend(self.epochs.map(|(from, to)| format!("; epoch {} -> {}", from.0, to.0)));
        if self.repeats > 0 {
            text +=
                &format!(" (and {} by {})", describe::count(self.repeats, "more time"), describe::time(self.last_at));
        } else if self.last_at > at + MOMENT {
            text += &format!(" (the last at {})", describe::time(self.last_at));
        }
        Line { at, text, role, attempt }
    }
}

type Wording = (String, String);

#[derive(Default)]
pub(super) struct Passages {
    pub all: Vec<Passage>,
    /// The latest passage with each wording.
    latest: BTreeMap<Wording, usize>,
    /// How often each thing has been said of each topic since the last new fault, and in which passage last.
    said: BTreeMap<(Wording, String), (usize, usize)>,
}

impl Passages {
    pub fn add(&mut self, beat: Beat) {
        let wording = (beat.phrase.opening.clone(), beat.phrase.closing[0].clone());
        if beat.role == Role::Fault && !self.latest.contains_key(&wording) {
            self.said.clear();
        }
        let (times, last) = self.said.entry((wording.clone(), beat.topic.clone())).or_default();
        *times += 1;
        let may_join = |&like: &usize| {
            let Passage { first, last_at, .. } = &self.all[like];
            let is_next = beat.at <= *last_at + MOMENT || like + 1 == self.all.len();
            beat.role == Role::Step && first.role == Role::Step && beat.cause < Some(first.index) && is_next
        };
        let is_repeat = *times > MOST_RETELLINGS && beat.priority < u8::MAX;
        let Some(like) = is_repeat.then_some(*last).or(self.latest.get(&wording).copied().filter(may_join)) else {
            *last = self.all.len();
            self.latest.insert(wording, *last);
            let (subjects, last_at) = (vec![beat.phrase.subject.clone()], beat.at);
            return self.all.push(Passage { first: beat, subjects, last_at, repeats: 0, epochs: None });
        };
        let passage = &mut self.all[like];
        (*last, passage.last_at, passage.first.priority) = (like, beat.at, beat.priority.max(passage.first.priority));
        match is_repeat || passage.subjects.last() == Some(&beat.phrase.subject) {
            true => passage.repeats += usize::from(beat.topic == passage.first.topic),
            false => passage.subjects.push(beat.phrase.subject),
        }
    }

    /// It is told with the loss that has just caused it, if there is one.
    pub fn raise_epoch(&mut self, at: Time, to: Epoch) {
        let mut present = self.all.iter_mut().rev().take_while(|passage| passage.first.at == at);
        if let Some(loss) = present.find(|passage| passage.first.phrase.is_loss) {
            loss.epochs = Some((loss.epochs.map_or(Epoch(to.0 - 1), |(from, _)| from), to));
        }
    }
}
