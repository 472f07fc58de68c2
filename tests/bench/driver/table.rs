//! The results as Markdown: a table for each group, and a summary.

use crate::{
    compare::{BEHIND, Cell, Failure, GroupResult, Placement, Row, geometric_mean, mean_lead},
    groups::Rows,
    implementation::Mpi,
};

const LEGEND: &str = "Times are medians in microseconds. A ratio is the best peer's time over Weft's. \
    Cores are near when they share a cache.\n";
const UNLIKE_LEGEND: &str = "A time marked * was not taken at its row's placement of cores.\n";
const SPINNERS_LEGEND: &str = "MPICH and MVAPICH are left out of the wide groups in which ranks outnumber cores: \
    they spin, and take 16 ms a step.\n";

pub fn cases(results: &[GroupResult], every_row: bool) -> String {
    let mut text = String::from(LEGEND);
    if results.iter().flat_map(|result| &result.rows).flat_map(|row| &row.cells).any(|cell| cell.unlike) {
        text += UNLIKE_LEGEND;
    }
    if results.iter().any(|result| result.plan.spinners_left_out) {
        text += SPINNERS_LEGEND;
    }
    for GroupResult { plan, rows, remarks } in results {
        let folded = plan.group.rows == Rows::Families && !every_row;
        let title = plan.title() + if folded { ": the worst and best of each" } else { "" };
        let titles = plan.mpis.iter().map(|mpi| mpi.title());
        let head = [&title, "Cores"].into_iter().chain(titles).chain(["Ratio"]).map(String::from).collect();
        let shown = if folded { extremes(rows) } else { rows.iter().collect() };
        text += &aligned([head].into_iter().chain(shown.into_iter().map(case_line)).collect());
        if !remarks.is_empty() {
            text += &format!("\n- {}\n", remarks.join("\n- "));
        }
    }
    text
}

/// Of groups that are all headline ones, or all wide.
pub fn summary(results: &[GroupResult]) -> String {
    let Some(overall) = geometric_mean(results.iter().flat_map(|result| &result.rows)) else { return String::new() };
    let (head, ending) = match results[0].plan.group.target {
        Some(_) => (
            &["Group", "Geometric mean", "Target", "Met", "Bare loops", "Cases behind"][..],
            format!("\nThe geometric mean of all cases is {overall:.2}x.\n"),
        ),
        None => (&["Wide group", "Geometric mean", "Cases behind"][..], String::new()),
    };
    let head = head.iter().copied().map(String::from).collect();
    aligned([head].into_iter().chain(results.iter().map(summary_line)).collect()) + &ending
}

/// Of each family, the rows with the lowest and the highest ratio, and any in which Weft failed.
fn extremes(rows: &[Row]) -> Vec<&Row> {
    let mut shown = Vec::new();
    for family in rows.chunk_by(|one, other| one.label.split('/').next() == other.label.split('/').next()) {
        let (mut rated, unrated): (Vec<_>, Vec<_>) = family.iter().partition(|row| row.ratio().is_some());
        rated.sort_by(|one, other| one.ratio().partial_cmp(&other.ratio()).unwrap_or(std::cmp::Ordering::Equal));
        shown.extend(unrated.into_iter().chain(rated.first().copied()).chain(rated.iter().skip(1).copied().last()));
    }
    shown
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
    let mut line = vec![result.plan.title(), ratio(mean)];
    if let Some(target) = result.plan.group.target {
        let met = mean.is_some_and(|mean| mean >= target) && !result.rows.iter().any(Row::weft_failed);
        line.extend([format!("{target}x"), if met { "yes" } else { "no" }.into()]);
        line.push(ratio(mean_lead(Mpi::Bare, &result.rows)));
    }
    line.push(format!("{} of {}", behind.count(), result.rows.len()));
    line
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
