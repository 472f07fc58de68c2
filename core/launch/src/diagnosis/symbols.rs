//! Finds the functions and source lines of ranks' stack frames, in the files as this host sees them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use addr2line::Loader;
use weft_diagnosis::notes::Frame;

#[derive(Default)]
pub struct Symbols(HashMap<String, Option<Loader>>);

/// One function on a stack. An instruction lies in several when they are inlined.
struct Place {
    function: Option<String>,
    line: Option<String>,
}

impl Symbols {
    /// Innermost first, and never empty.
    fn places(&mut self, frame: &Frame<'_>) -> Vec<Place> {
        let loader = self.0.entry(frame.file.to_string()).or_insert_with(|| Loader::new(&*frame.file).ok());
        let mut places = Vec::new();
        if let Some(Ok(mut found)) = loader.as_ref().map(|loader| loader.find_frames(frame.address)) {
            while let Ok(Some(next)) = found.next() {
                let function = next.function.and_then(|function| function.demangle().ok().map(Cow::into_owned));
                let line = next.location.and_then(|at| Some(format!("{}:{}", at.file?, at.line?)));
                places.push(Place { function, line });
            }
        }
        if places.is_empty() {
            let symbol = loader.as_ref().and_then(|loader| loader.find_symbol(frame.address));
            let function = symbol.map(|symbol| addr2line::demangle_auto(symbol.into(), None).into_owned());
            places.push(Place { function, line: None });
        }
        places
    }

    /// "main at solver.c:12" for each function of `frame`.
    fn describe(&mut self, frame: &Frame<'_>) -> Vec<String> {
        let file = Path::new(&*frame.file).file_name().unwrap_or_default().display();
        let describe = |Place { function, line }| match (function, line) {
            (Some(function), Some(line)) => format!("{function} at {line}"),
            (Some(function), None) => format!("{function} in {file}"),
            (None, line) => line.unwrap_or_else(|| format!("{file}+{:#x}", frame.address)),
        };
        self.places(frame).into_iter().map(describe).collect()
    }

    /// The lines of a backtrace, down to `main`. Of the frames inside MPI, only the innermost is kept.
    pub fn backtrace(&mut self, stack: &[Frame<'_>]) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for (depth, frame) in stack.iter().enumerate() {
            if !frame.is_ours {
                lines.extend(self.describe(frame));
            } else if depth == 0 || !stack[depth - 1].is_ours {
                lines.extend(self.describe(frame).into_iter().take(1));
            }
            if lines.last().is_some_and(|line| line.starts_with("main ")) {
                break;
            }
        }
        lines
    }

    /// Where the program called MPI, given a stack from inside the call.
    pub fn caller(&mut self, stack: &[Frame<'_>]) -> Option<String> {
        // A Fortran call passes through one more of the libraries that lie beside this one.
        let home = Path::new(&*stack.iter().find(|frame| frame.is_ours)?.file).parent();
        let is_mpi = |frame: &&Frame<'_>| {
            let path = Path::new(&*frame.file);
            frame.is_ours
                || path.parent() == home
                    && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libmpi"))
        };
        self.describe(stack.iter().find(|frame| !is_mpi(frame))?).into_iter().next()
    }
}
