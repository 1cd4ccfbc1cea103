//! The job graphs for Graphviz. Pipelined edges are solid and blocking ones dashed.

use super::job::JobPlan;

pub fn dot(jobs: &[JobPlan]) -> String {
    let mut lines =
        vec!["digraph plan {".to_string(), "  rankdir=LR;".into(), "  node [shape=box, style=rounded];".into()];
    for job in jobs {
        lines.push(format!("  subgraph cluster_{} {{\n    label={};", job.id.0, label([job.name().into()])));
        for (id, vertex, _) in job.vertices() {
            let group = vertex.sharing_group.as_ref().map(|group| format!("slots: {group}"));
            lines.push(format!(
                "    v{} [label={}];",
                id.0,
                label([vertex.name.clone(), format!("x{}", vertex.parallelism)].into_iter().chain(group))
            ));
        }
        lines.push("  }".into());
        for (_, edge) in job.edges() {
            let style = if edge.exchange.is_pipelined() { "solid" } else { "dashed" };
            lines.push(format!(
                "  v{} -> v{} [label={}, style={style}];",
                edge.from.0,
                edge.to.0,
                label([edge.pattern.to_string(), edge.exchange.to_string()])
            ));
        }
    }
    lines.join("\n") + "\n}\n"
}

/// Graphviz reads backslash escapes and HTML entities inside quotes, so both are defused.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let escape = |line: String| {
        line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
    };
    format!("\"{}\"", lines.into_iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
