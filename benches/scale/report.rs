//! Collects the figures of one benchmark scenario, and prints them as a table next to their
//! targets.

use std::{fmt, time::Instant};

use comfy_table::{Table, presets};

/// A ratio of times is the median of this many runs.
pub const RUNS: usize = 3;

pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A table of figures.
pub struct Report {
    title: String,
    started: Instant,
    rows: Vec<[String; 4]>,
}

impl Report {
    pub fn new(title: String) -> Self {
        Self {
            title,
            started: Instant::now(),
            rows: Vec::new(),
        }
    }

    pub fn progress(&self, step: &str) {
        let seconds = self.started.elapsed().as_secs();
        eprintln!("{}, {seconds} s in: {step}", self.title);
    }

    /// Adds a row. `rest` is printed after the figure, and gives its unit or how it was derived.
    /// `at_most` is the target, if there is one.
    pub fn add(&mut self, measure: &str, figure: f64, rest: &str, at_most: Option<f64>) {
        let decimals = if figure.fract() == 0.0 { 0 } else { 2 };
        let verdict = |most| if figure <= most { "met" } else { "MISSED" };
        self.rows.push([
            measure.to_owned(),
            format!("{figure:.decimals$} {rest}").trim_end().to_owned(),
            at_most.map(|it| it.to_string()).unwrap_or_default(),
            at_most.map_or("", verdict).to_owned(),
        ]);
    }

    /// Adds a row with the median ratio of several runs, and the range of the ratios. Each run is a
    /// pair of a figure and its baseline.
    pub fn add_ratio(
        &mut self,
        measure: &str,
        runs: &[(f64, f64)],
        unit: &str,
        at_most: Option<f64>,
    ) {
        let ratios = Vec::from_iter(runs.iter().map(|(figure, base)| figure / base));
        let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
        let most = ratios.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let (figures, bases): (Vec<f64>, Vec<f64>) = runs.iter().copied().unzip();
        let (figure, base) = (median(&figures), median(&bases));
        let rest = format!("times ({least:.2} to {most:.2}; {figure:.2} against {base:.2} {unit})");
        self.add(measure, median(&ratios), &rest, at_most);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        table.set_header([&self.title, "figure", "at most", ""]);
        table.add_rows(&self.rows);
        table.fmt(out)
    }
}
