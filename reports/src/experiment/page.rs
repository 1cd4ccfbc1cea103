//! The report of an experiment.

use std::io::{self, Write};

use askama::Template;
use wavetank_scenarios::experiment::{Design, Results};

use crate::html::STYLE;

#[derive(Template)]
#[template(path = "experiment.html")]
struct Page<'a> {
    design: &'a Design,
    remarks: &'a [String],
    sections: &'a [Section],
}

pub(super) fn write(
    results: &Results,
    remarks: &[String],
    sections: &[Section],
    file: &mut dyn Write,
) -> io::Result<()> {
    Page { design: &results.design, remarks, sections }.write_into(file)
}

/// All that is shown of one metric.
pub(super) struct Section {
    pub name: &'static str,
    /// The headings come first.
    pub rows: Vec<Vec<String>>,
    /// The means and the distributions, as SVG.
    pub plots: [String; 2],
}
