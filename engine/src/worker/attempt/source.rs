//! Reading the source of a batch task: its one partition, or splits that it pulls from the driver.

use crate::environment::Environment;
use crate::history::AttemptRef;
use crate::message::{Cx, Token};
use crate::record::Record;

#[derive(Default)]
pub struct BatchSource {
    /// The records of a part, while the bytes that they stand for are downloaded.
    downloading: Option<Vec<Record>>,
    /// From the request for a split until its records are there.
    awaits_split: bool,
}

impl BatchSource {
    /// Returns whether a request must go to the driver, which it need not while one is outstanding.
    pub fn request_split(&mut self) -> bool {
        let is_new = !self.awaits_split;
        self.awaits_split = true;
        is_new
    }

    /// Returns the part's records at once, unless they lie on other hosts. Then [`Token::Downloaded`] follows.
    pub fn read(&mut self, env: &Environment, who: AttemptRef, part: u32, cx: &mut Cx) -> Option<Vec<Record>> {
        assert!(self.downloading.is_none(), "a task reads one part at a time");
        let vertex = env.graph.vertex(who.task);
        let source = vertex.source.as_ref().expect("only a source has parts");
        let records = source.read(part, vertex.splits.unwrap_or(vertex.parallelism));

        let locations = vertex.locations_of(part);
        let own_host = env.cluster.workers[who.worker].host;
        let is_local = locations.is_empty() || locations.iter().any(|location| location.host(env.cluster) == own_host);
        if is_local || vertex.cost.input_size == 0 {
            self.awaits_split = false;
            return Some(records);
        }
        self.downloading = Some(records);
        cx.download(locations[0].host(env.cluster), vertex.cost.input_size, Token::Downloaded(who.attempt));
        None
    }

    pub fn handle_downloaded(&mut self) -> Vec<Record> {
        self.awaits_split = false;
        self.downloading.take().expect("a download is under way")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Exchange, Location};
    use crate::settings::Settings;
    use crate::worker::testing::{Fixture, MAP_TASKS, PEER, TestCluster, WORKER, attempt, records};

    #[test]
    fn a_remote_split_is_downloaded_before_the_next_is_requested() {
        let fixture = Fixture::new(Exchange::Blocking, Settings::default(), |map, _| {
            map.splits = Some(4);
            map.cost.input_size = 1000;
            map.locations = vec![vec![Location::Worker(WORKER)], vec![Location::Worker(PEER)]];
        });
        let (env, who, mut cluster) = (fixture.env(), attempt(MAP_TASKS[0], 1), TestCluster::new());
        let mut source = BatchSource::default();
        assert!(source.request_split());
        assert_eq!(source.read(&env, who, 0, &mut cluster.cx()), Some(records(0..4)));

        assert!(source.request_split());
        assert_eq!(source.read(&env, who, 1, &mut cluster.cx()), None);
        assert!(!source.request_split());
        assert_eq!(source.handle_downloaded(), records(4..8));
        assert!(source.request_split());
    }
}
