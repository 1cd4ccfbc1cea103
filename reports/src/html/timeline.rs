//! The data that the timeline's script draws. Times are milliseconds, and attempts are rows of numbers to keep it
//! small.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wavetank_scenarios::timeline::{AttemptOutcome, CriticalPath, Timeline};
use wavetank_scenarios::{TracedRun, describe};
use wavetank_sim::Time;

use crate::critical_path::PARTS;
use crate::lanes::{self, Bar, OUTCOMES, PHASES};

/// Converts a time to milliseconds, exact to the microsecond.
fn ms(time: Time) -> Value {
    match time.as_nanos() / 1000 {
        micros if micros % 1000 == 0 => (micros / 1000).into(),
        micros => (micros as f64 / 1000.0).into(),
    }
}

/// Returns JSON that can stand inside a `script` element.
pub(super) fn data(traced: &TracedRun, timeline: &Timeline, path: &CriticalPath) -> String {
    let TracedRun { model, run, .. } = traced;
    let graph = &model.setup.graph;
    let (lanes, bars) = lanes::arrange(traced, timeline.attempts());
    let end = bars.iter().map(|bar| bar.time.end).fold(run.virtual_time, Time::max);
    let attempt = |bar: &Bar| {
        let (who, metrics) = (bar.attempt.who, bar.attempt.metrics.as_deref());
        let head = [
            who.attempt.0 as usize,
            graph.vertex_id(who.task).0 as usize,
            graph.index(who.task) as usize,
            bar.lane,
            bar.outcome(),
            bar.attempt.locality as usize,
            bar.attempt.is_speculative.into(),
        ];
        let times = [bar.time.start, bar.time.end].into_iter().chain(bar.phases().into_iter().flatten()).map(ms);
        let counts = metrics.into_iter().flat_map(|metrics| {
            [metrics.records_read, metrics.records_written, metrics.bytes_fetched, metrics.bytes_written]
        });
        head.into_iter().map(Value::from).chain(times).chain(counts.map(Value::from)).collect::<Value>().to_string()
    };
    let failure = |bar: &Bar| match &bar.attempt.fate {
        AttemptOutcome::Failed(failure) => Some((bar.attempt.who.attempt.0, describe::failure(failure, graph))),
        _ => None,
    };
    let jobs = run.jobs.iter().filter_map(|job| {
        Some(json!([job.name, ms(job.start?), ms(job.end.unwrap_or(end)), job.outcome().to_string()]))
    });
    let segments = path.legs.iter().map(|segment| {
        json!([
            ms(segment.time.start),
            ms(segment.time.end),
            PARTS.iter().position(|part| part.0 == segment.spent),
            segment.task.map(|task| graph.task_name(task))
        ])
    });
    let reasons =
        traced.reasons().into_iter().map(|(attempt, (at, text))| (attempt.0.to_string(), json!([at.map(ms), text])));
    let marks = lanes::marks(traced)
        .filter(|mark| mark.at <= end)
        .map(|mark| json!([ms(mark.at), mark.kind, mark.label, mark.text, mark.worker]));
    let absences =
        lanes::absences(traced, end).into_iter().map(|(worker, time)| json!([worker, ms(time.start), ms(time.end)]));
    let slots_in_use = lanes::slots_in_use(&lanes, &bars).into_iter().flat_map(|(at, slots)| [ms(at), slots.into()]);
    let rest = json!({
        "end": ms(end),
        "fates": OUTCOMES,
        "phases": PHASES,
        "parts": PARTS.map(|(_, title, _)| title),
        "vertices": graph.vertices.ids().map(|vertex| graph.vertex_name(vertex)).collect::<Value>(),
        "lanes": lanes.iter().map(|lane| json!([lane.worker, lane.slot, lane.row])).collect::<Value>(),
        "failures": bars.iter().filter_map(failure).collect::<BTreeMap<_, _>>(),
        "reasons": reasons.collect::<Value>(),
        "jobs": jobs.collect::<Value>(),
        "marks": marks.collect::<Value>(),
        "absences": absences.collect::<Value>(),
        "path": segments.collect::<Value>(),
        "use": slots_in_use.collect::<Value>(),
    });
    // Each row is text at once, since a hundred thousand of them as values would take a gigabyte.
    let attempts = bars.iter().map(attempt).collect::<Vec<_>>().join(",");
    format!(r#"{{"attempts":[{attempts}],"run":{rest}}}"#).replace('<', "\\u003c").replace('>', "\\u003e")
}
