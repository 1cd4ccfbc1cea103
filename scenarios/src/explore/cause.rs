//! What kind of thing went wrong, apart from the names and numbers of one scenario. Shrinking keeps it, and findings are
//! grouped by it.

use std::collections::BTreeSet;

use crate::spec::Scenario;

/// Words that come and go with the length of a list or the size of a number. Shorter ones are all left out.
const FILLERS: [&str; 5] = ["have", "were", "more", "their", "they"];
const SHORTEST_WORD: usize = 4;

/// A check, and the plain words of its violation. It needs no knowledge of the check, so it works for a user's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    check: &'static str,
    words: BTreeSet<String>,
}

impl Cause {
    pub(super) fn new(check: &'static str, message: &str, scenario: &Scenario) -> Cause {
        Cause { check, words: plain_words(message, scenario) }
    }
}

/// Returns the message's words without their plural endings. Names, numbers and whatever stands in brackets, such as
/// records, are left out.
pub(super) fn plain_words(message: &str, scenario: &Scenario) -> BTreeSet<String> {
    let vertices = scenario.jobs.iter().flat_map(|job| &job.vertices).map(|vertex| &*vertex.name);
    let names: BTreeSet<&str> = vertices.chain(scenario.jobs.iter().map(|job| &*job.name)).collect();
    let is_plain = |word: &&str| {
        word.len() >= SHORTEST_WORD
            && word.chars().all(char::is_alphabetic)
            && !FILLERS.contains(word)
            && !names.contains(word)
    };
    let text = outside_brackets(message);
    let words = text.split([' ', '\n', ',', ':', ';', '`']).map(|word| word.trim_end_matches('.'));
    words.filter(is_plain).map(|word| word.trim_end_matches('s').into()).collect()
}

fn outside_brackets(message: &str) -> String {
    let mut depth = 0_u32;
    let mut text = String::new();
    for letter in message.chars() {
        match letter {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => text.push(letter),
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::open;

    #[test]
    fn names_numbers_and_records_do_not_change_a_cause_but_other_words_do() {
        let scenario = open::bundled("wordcount").unwrap();
        let cause = |message| Cause::new("result", message, &scenario);
        let lost = cause("3 records of count are missing: (whale, 2), (ship, 1) and 1 more");
        assert_eq!(lost, cause("1 record of split is missing: (harpoon, 7)"));
        assert_ne!(lost, cause("1 record of count is doubled: (whale, 2)"));
    }
}
