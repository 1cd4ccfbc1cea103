//! The checks of one run, each with its verdict once it has one.

use wavetank_engine::Setup;
use wavetank_engine::ids::{IdVec, JobId};
use wavetank_sim::Config;

use super::abort::Aborts;
use super::block::Blocks;
use super::epoch::Epochs;
use super::leak::Leak;
use super::live::Live;
use super::once::Once;
use super::place::Places;
use super::result::Results;
use super::work::Work;
use super::{Check, Verdict, World};
use crate::history::event::Event;

pub(crate) struct Judge<C: ?Sized> {
    name: &'static str,
    verdict: Option<Verdict>,
    pub check: C,
}

impl<C: Check> Judge<C> {
    fn new(name: &'static str, check: C) -> Judge<C> {
        Judge { name, verdict: None, check }
    }

    #[inline]
    fn observe(&mut self, event: &Event, world: &World, on_broken: &mut impl FnMut(&'static str, String)) {
        if self.verdict.is_none()
            && let Err(message) = self.check.observe(event, world)
        {
            self.verdict = Some(Verdict::Broken(message.clone()));
            on_broken(self.name, message);
        }
    }
}

/// A user's check.
struct Added(Box<dyn Check>);

impl Check for Added {
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        self.0.observe(event, world)
    }

    fn finish(&mut self, world: &World) -> Verdict {
        self.0.finish(world)
    }
}

/// The built-in checks are fields, since a dynamic call for each would cost more than most do with an event.
pub(crate) struct Panel {
    pub result: Judge<Results>,
    once: Judge<Once>,
    block: Judge<Blocks>,
    pub live: Judge<Live>,
    abort: Judge<Aborts>,
    pub leak: Judge<Leak>,
    epoch: Judge<Epochs>,
    place: Judge<Places>,
    work: Judge<Work>,
    added: Vec<Judge<Added>>,
}

impl Panel {
    /// `continues` has for each job the one whose computation it takes up from a savepoint.
    pub fn new(
        setup: &Setup,
        config: &Config,
        continues: &IdVec<JobId, Option<JobId>>,
        added: impl Iterator<Item = (&'static str, Box<dyn Check>)>,
    ) -> Panel {
        Panel {
            result: Judge::new("result", Results::new(setup, continues.clone())),
            once: Judge::new("once", Once::new(setup)),
            block: Judge::new("block", Blocks::default()),
            live: Judge::new("live", Live::new(setup, config)),
            abort: Judge::new("abort", Aborts::new(setup)),
            leak: Judge::new("leak", Leak::default()),
            epoch: Judge::new("epoch", Epochs::default()),
            place: Judge::new("place", Places::new(setup)),
            work: Judge::new("work", Work::new(setup)),
            added: added.map(|(name, check)| Judge::new(name, Added(check))).collect(),
        }
    }

    /// Calls `on_broken` for each check that this event breaks.
    pub fn observe(&mut self, event: &Event, world: &World, on_broken: &mut impl FnMut(&'static str, String)) {
        let Panel { result, once, block, live, abort, leak, epoch, place, work, added } = self;
        result.observe(event, world, on_broken);
        once.observe(event, world, on_broken);
        block.observe(event, world, on_broken);
        live.observe(event, world, on_broken);
        abort.observe(event, world, on_broken);
        leak.observe(event, world, on_broken);
        epoch.observe(event, world, on_broken);
        place.observe(event, world, on_broken);
        work.observe(event, world, on_broken);
        added.iter_mut().for_each(|judge| judge.observe(event, world, on_broken));
    }

    /// Calls `on_broken` for each check that breaks only now.
    pub fn finish(&mut self, world: &World, mut on_broken: impl FnMut(&'static str, String)) {
        for judge in self.judges().filter(|judge| judge.verdict.is_none()) {
            if let Verdict::Broken(message) = judge.verdict.insert(judge.check.finish(world)) {
                on_broken(judge.name, message.clone());
            }
        }
    }

    /// Settles the checks with these names from outside, unless they are broken already.
    pub fn settle(&mut self, is_meant: impl Fn(&str) -> bool, verdict: Verdict) {
        let open = self.judges().filter(|judge| !matches!(judge.verdict, Some(Verdict::Broken(_))));
        open.filter(|judge| is_meant(judge.name)).for_each(|judge| judge.verdict = Some(verdict.clone()));
    }

    pub fn into_verdicts(mut self) -> Vec<(&'static str, Verdict)> {
        let cut_short = || Verdict::Skipped("the run was cut short".into());
        self.judges().map(|judge| (judge.name, judge.verdict.take().unwrap_or_else(cut_short))).collect()
    }

    fn judges(&mut self) -> impl Iterator<Item = &mut Judge<dyn Check>> {
        let Panel { result, once, block, live, abort, leak, epoch, place, work, added } = self;
        let built_in: [&mut Judge<dyn Check>; _] = [result, once, block, live, abort, leak, epoch, place, work];
        built_in.into_iter().chain(added.iter_mut().map(|judge| judge as &mut Judge<dyn Check>))
    }
}
