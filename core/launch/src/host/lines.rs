//! Turns one stream of a rank's output into whole lines, so that ranks never write into each other's.

use std::time::{Duration, Instant};

/// How long a line without an end, such as a prompt, is held back.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 1 << 20;
/// A piece of this size shows a long line in full flow, and not a prompt.
const FLOWING: usize = 1024;

pub struct Lines {
    tag: String,
    held: Vec<u8>,
    in_line: bool,
    /// When what is held must go out.
    pub due: Option<Instant>,
}

impl Lines {
    pub fn new(tag: String) -> Self {
        Self { tag, held: Vec::new(), in_line: false, due: None }
    }

    /// Gives what can go out now.
    pub fn push(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        let (whole, rest) = bytes.split_at(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        self.held.extend(whole);
        let ready = if whole.is_empty() && self.held.len() < LONGEST_LINE { Vec::new() } else { self.flush() };
        self.held.extend(rest);
        if !rest.is_empty() && (self.due.is_none() || rest.len() >= FLOWING) {
            self.due = Some(now + PROMPT_DELAY);
        }
        ready
    }

    /// Gives all that is held.
    pub fn flush(&mut self) -> Vec<u8> {
        self.due = None;
        let held = std::mem::take(&mut self.held);
        if self.tag.is_empty() {
            return held;
        }
        let mut tagged = Vec::new();
        for line in held.split_inclusive(|&byte| byte == b'\n') {
            if !std::mem::replace(&mut self.in_line, !line.ends_with(b"\n")) {
                tagged.extend(self.tag.as_bytes());
            }
            tagged.extend(line);
        }
        tagged
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_goes_out_whole_and_a_prompt_after_a_delay() {
        let (mut lines, now) = (Lines::new("[0] ".into()), Instant::now());
        assert_eq!(lines.push(b"one", now), b"");
        assert_eq!(lines.push(b" two\nthree\nname? ", now), b"[0] one two\n[0] three\n");
        assert_eq!(lines.due, Some(now + PROMPT_DELAY));
        assert_eq!(lines.flush(), b"[0] name? ");
        assert_eq!(lines.push(b"thanks\n", now), b"thanks\n");
        assert_eq!(lines.due, None);
    }
}
