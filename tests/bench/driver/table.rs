//! The results as Markdown: a table for each group, then a summary.

use crate::{
    compare::{BEHIND, Cell, Failure, GroupResult, Placement, Row, geometric_mean},
    implementation::Mpi,
};

const LEGEND: &str = "Times are medians in microseconds. A ratio is the best peer's time over Weft's. \
    Cores are near when they share a cache.\n";
const UNLIKE_LEGEND: &str = "A time marked * was not taken at its row's placement of cores.\n";

pub fn render(results: &[GroupResult], mpis: &[Mpi]) -> String {
    let all_rows = || results.iter().flat_map(|result| &result.rows);
    let mut text = String::from(LEGEND);
    if all_rows().flat_map(|row| &row.cells).any(|cell| cell.unlike) {
        text += UNLIKE_LEGEND;
    }
    for result in results {
        let titles = mpis.iter().map(|mpi| mpi.title());
        let head = [result.group.title, "Cores"].into_iter().chain(titles).chain(["Ratio"]).map(String::from).collect();
        text += &aligned([head].into_iter().chain(result.rows.iter().map(case_line)).collect());
    }
    if let Some(overall) = geometric_mean(all_rows()) {
        let head = ["Group", "Geometric mean", "Target", "Met", "Cases behind"].map(String::from).to_vec();
        text += &aligned([head].into_iter().chain(results.iter().map(summary_line)).collect());
        text += &format!("\nThe geometric mean of all cases is {overall:.2}x.\n");
    }
    text
}

fn case_line(row: &Row) -> Vec<String> {
    let placement = match row.placement {
        Some(Placement::Near) => "near",
        Some(Placement::Far) => "far",
        None => "any",
    };
    let times = row.cells.iter().map(time);
    [row.label.clone(), placement.into()].into_iter().chain(times).chain([ratio(row.ratio())]).collect()
}

fn summary_line(result: &GroupResult) -> Vec<String> {
    let mean = geometric_mean(&result.rows);
    let behind = result.rows.iter().filter(|row| row.weft_failed() || row.ratio().is_some_and(|ratio| ratio < BEHIND));
    let met = mean.is_some_and(|mean| mean >= result.group.target) && !result.rows.iter().any(Row::weft_failed);
    vec![
        result.group.title.into(),
        ratio(mean),
        format!("{}x", result.group.target),
        if met { "yes" } else { "no" }.into(),
        format!("{} of {}", behind.count(), result.rows.len()),
    ]
}

fn time(cell: &Cell) -> String {
    match cell.median {
        Ok(time) => {
            let decimals = (2.0 - time.log10().floor()).clamp(0.0, 4.0) as usize;
            format!("{time:.decimals$}{}", if cell.unlike { "*" } else { "" })
        }
        Err(Failure::NotBuilt) => "not built".into(),
        Err(Failure::Crashed) => "crashed".into(),
        Err(Failure::Hung) => "hung".into(),
        Err(Failure::WrongData) => "wrong data".into(),
    }
}

fn ratio(ratio: Option<f64>) -> String {
    ratio.map_or_else(|| "-".into(), |ratio| format!("{ratio:.2}x"))
}

/// A table that also reads well as plain text. The first line is its head.
fn aligned(mut lines: Vec<Vec<String>>) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].len()).fold(3, usize::max);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let rule = |(column, &width): (usize, &usize)| "-".repeat(width - 1) + if column == 0 { "-" } else { ":" };
    lines.insert(1, widths.iter().enumerate().map(rule).collect());
    let mut text = String::from("\n");
    for line in lines {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            text += &if column == 0 { format!("| {cell:<width$} ") } else { format!("| {cell:>width$} ") };
        }
        text += "|\n";
    }
    text
}
