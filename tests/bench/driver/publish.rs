//! Rewrites the generated parts of docs/performance.md, each of which lies between two comments, and its chart.

use std::fs;

use crate::{Result, chart, compare::GroupResult, table, write};

/// With no results, this only checks that the page can take them.
pub fn publish(headline: &[GroupResult], wide: &[GroupResult]) -> Result<()> {
    let docs = weft_tests::root().join("docs");
    let path = docs.join("performance.md");
    let in_page = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
    let mut page = fs::read_to_string(&path).map_err(|error| in_page(&error))?;
    let parts = [
        ("summary", headline, table::summary(headline)),
        ("cases", headline, table::cases(headline, false)),
        ("wide", wide, table::summary(wide) + "\n" + &table::cases(wide, false)),
    ];
    for (part, results, text) in parts {
        let rewritten = replace(&page, part, &text).map_err(|error| in_page(&error))?;
        if !results.is_empty() {
            page = rewritten;
        }
    }
    if !headline.is_empty() {
        write(&docs.join("performance.svg"), &chart::render(headline))?;
    }
    write(&path, &page)
}

fn replace(page: &str, part: &str, text: &str) -> Result<String> {
    let (begin, end) = (format!("<!-- begin {part} -->"), format!("<!-- end {part} -->"));
    let around = page.split_once(&begin).and_then(|(before, rest)| Some((before, rest.split_once(&end)?.1)));
    let (before, after) = around.ok_or_else(|| format!("there is no {begin} with an {end} after it"))?;
    Ok(format!("{before}{begin}\n\n{}\n\n{end}{after}", text.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_between_the_comments_changes() {
        let page = |middle| format!("a\n<!-- begin x -->{middle}<!-- end x -->\nb\n");
        assert_eq!(replace(&page("old"), "x", "\nnew\n").unwrap(), page("\n\nnew\n\n"));
        assert!(replace(&page("old"), "y", "new").is_err());
    }
}
