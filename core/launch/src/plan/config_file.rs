//! Cuts the file of `-configfile` into lines of words. Quotes, backslashes and `#` are a shell's, but nothing is expanded.

use std::ffi::OsString;
use std::path::Path;

use super::{Result, text_lines};

/// The lines that have words, each with its number. A line that ends with a backslash goes on in the next.
pub fn read(path: &Path) -> Result<Vec<(usize, Vec<OsString>)>> {
    parse(&std::fs::read_to_string(path).map_err(|error| error.to_string())?)
}

fn parse(text: &str) -> Result<Vec<(usize, Vec<OsString>)>> {
    let (mut found, mut lines) = (Vec::new(), text_lines(text).zip(1..));
    while let Some((line, number)) = lines.next() {
        let mut line = line.to_owned();
        while shlex::split(line.trim_end()).is_none()
            && let Some(start) = line.trim_end().strip_suffix('\\')
        {
            line = start.to_owned() + lines.next().map_or("", |(next, _)| next);
        }
        let words = shlex::split(&line).ok_or_else(|| format!("line {number}: a quote is not closed"))?;
        if !words.is_empty() {
            found.push((number, words.into_iter().map(OsString::from).collect()));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_text_whatever_the_editor() {
        let text = "\u{feff}# jobs \\\r\n\r\n\t-n 2 \\ \r\n a 'x y' $HOME a#b # why\rb";
        let words = |words: &[&str]| words.iter().map(OsString::from).collect::<Vec<_>>();
        assert_eq!(parse(text).unwrap(), [(3, words(&["-n", "2", "a", "x y", "$HOME", "a#b"])), (5, words(&["b"]))]);
        assert_eq!(parse("a\nb 'x").unwrap_err(), "line 2: a quote is not closed");
    }
}
