//! One part's figures, each beside its target.

use std::{fmt, time::Instant};

use comfy_table::{Table, presets};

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

    /// `rest` follows the figure: its unit, or what it was worked out from.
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
