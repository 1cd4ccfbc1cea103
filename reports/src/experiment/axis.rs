//! Axes and units that suit the values to be shown.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use wavetank_scenarios::experiment::Unit;
use wavetank_sim::{Size, Time};

/// Values are divided by `size` to be shown in the unit `name`.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub size: f64,
    pub name: &'static str,
}

impl Scale {
    const PLAIN: Scale = Scale { size: 1.0, name: "" };

    /// Chooses the largest unit in which `typical` is still at least a few.
    pub fn of(unit: Unit, typical: f64) -> Scale {
        let choices: &[(f64, &str)] = match unit {
            Unit::Milliseconds => &[(1.0, "ms"), (1e3, "s"), (6e4, "min"), (3.6e6, "h")],
            Unit::Bytes => &[(1.0, "bytes"), (1e3, "kB"), (1e6, "MB"), (1e9, "GB"), (1e12, "TB")],
            Unit::Share => &[(0.01, "%")],
            Unit::Hours => &[(1.0, "h")],
            _ => return Scale::PLAIN,
        };
        let is_apt =
            |&&(size, name): &&(f64, &str)| typical >= size * if ["min", "h"].contains(&name) { 10.0 } else { 2.0 };
        let &(size, name) = choices.iter().rfind(is_apt).unwrap_or(&choices[0]);
        Scale { size, name }
    }

    pub fn title(self, what: &str) -> String {
        if self.name.is_empty() { what.into() } else { format!("{what} ({})", self.name) }
    }

    /// Formats a value with four significant digits.
    pub fn show(self, value: f64) -> String {
        let value = value / self.size;
        let decimals = [1000.0, 100.0, 10.0, 1.0, 0.1, 0.01]
            .into_iter()
            .filter(|&step| value != 0.0 && value.abs() < step)
            .count();
        format!("{value:.decimals$}")
    }
}

/// Reads the values of a varied key as numbers, times, sizes or rates, if they all are of one kind.
pub(super) fn as_numbers(labels: &[&str]) -> Option<(Vec<f64>, Scale, String)> {
    let all = |read: &dyn Fn(&str) -> Option<f64>| {
        labels.iter().map(|label| read(label).filter(|value| value.is_finite())).collect::<Option<Vec<f64>>>()
    };
    let scaled = |values: Vec<f64>, unit| {
        let scale = Scale::of(
            unit,
            values.iter().copied().fold(0.0, f64::max).min(values.iter().sum::<f64>() / values.len() as f64 * 2.0),
        );
        (values, scale, scale.name.into())
    };
    let per = labels.first()?.split_once('/').map(|(_, per)| per);
    let rate = |label: &str| label.split_once('/').filter(|(_, own)| Some(*own) == per)?.0.trim().parse().ok();
    let plain = all(&|label| label.parse().ok()).map(|values| (values, Scale::PLAIN, String::new()));
    plain
        .or_else(|| Some(scaled(all(&|label| Some(label.parse::<Time>().ok()?.as_millis_f64()))?, Unit::Milliseconds)))
        .or_else(|| Some(scaled(all(&|label| Some(label.parse::<Size>().ok()?.0 as f64))?, Unit::Bytes)))
        .or_else(|| Some((all(&rate)?, Scale::PLAIN, format!("1/{}", per?))))
}

#[derive(Clone)]
pub(super) struct Axis {
    range: Range<f64>,
    is_logarithmic: bool,
    /// The names of a categorical axis. The n-th stands at n.
    names: Vec<String>,
}

impl Axis {
    /// Makes an axis that is logarithmic if the values lie more than `widest` times apart. A linear one starts from
    /// zero if that wastes little room.
    pub fn fitting(values: impl Iterator<Item = f64>, widest: f64) -> Axis {
        let ends =
            values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)));
        let (low, high) = ends.unwrap_or((0.0, 1.0));
        let is_logarithmic = low > 0.0 && high > low * widest;
        let spread = if high > low { high - low } else { high.abs().max(1.0) };
        let margin = spread * 0.04;
        let range = if is_logarithmic {
            low / 1.12..high * 1.12
        } else if low >= 0.0 && low < high / 2.0 {
            0.0..high + margin
        } else {
            low - margin..high + margin
        };
        Axis { range, is_logarithmic, names: Vec::new() }
    }

    pub fn of_names(names: Vec<String>) -> Axis {
        Axis { range: -0.5..names.len() as f64 - 0.5, is_logarithmic: false, names }
    }

    pub fn title(&self, title: String) -> String {
        if self.is_logarithmic { format!("{title}, log scale") } else { title }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, (first, last): (i32, i32)) -> i32 {
        let position = |value: f64| if self.is_logarithmic { libm::log(value) } else { value };
        let share = (position(value.clamp(self.range.start, self.range.end)) - position(self.range.start))
            / (position(self.range.end) - position(self.range.start));
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        } else if !self.names.is_empty() {
            return (0..self.names.len()).map(|position| position as f64).collect();
        } else if !self.is_logarithmic {
            return RangedCoordf64::from(self.range.clone()).key_points(9_usize);
        }
        let steps: &[f64] = match self.range.end / self.range.start {
            ..15.0 => &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            15.0..3000.0 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let ticks = (-12..24).flat_map(|power| steps.iter().map(move |step| step * libm::exp10(power.into())));
        ticks.filter(|tick| self.range.contains(tick)).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, &value: &f64) -> String {
        if let Some(name) = self.names.get(value as usize) {
            return name.clone();
        }
        // Rounding to nine digits hides the error that ticks gather as they are stepped.
        let rounded: f64 = format!("{value:.8e}").parse().unwrap_or(value);
        if rounded.abs() < 1e-12 { "0".into() } else { rounded.to_string() }
    }
}
