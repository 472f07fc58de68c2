//! Writes one report for all the ranks that crashed, with like ones folded together.

use std::collections::BTreeMap;
use std::fmt::Write;

use weft_bootstrap::wire::Name;
use weft_diagnosis::notes::{Crash, Frame};

use super::symbols::Symbols;
use super::{list_ranks, more};
use crate::root::{Supervisor, signal_name};

/// Different crashes that are described. Later ones tend to be consequences.
const DETAILED: usize = 3;

struct Alike {
    signal: i32,
    /// Of the first rank.
    address: Option<u64>,
    out_of_memory: bool,
    call: Option<String>,
    stack: Vec<Frame<'static>>,
    ranks: Vec<Name>,
}

#[derive(Default)]
pub struct Crashes {
    kinds: Vec<Alike>,
    dumped: BTreeMap<Name, bool>,
}

impl Crashes {
    /// A crash in a job that is ending for another cause is a consequence.
    pub fn add(&mut self, rank: Name, crash: Crash<'static>, job_is_ending: bool) {
        if job_is_ending && self.kinds.is_empty() {
            return;
        }
        self.dumped.insert(rank, false);
        match self.kinds.iter_mut().find(|kind| kind.signal == crash.signal && kind.stack == *crash.stack) {
            Some(kind) => kind.ranks.push(rank),
            None => self.kinds.push(Alike {
                signal: crash.signal,
                address: crash.address,
                out_of_memory: crash.out_of_memory,
                call: crash.call.map(Into::into),
                stack: crash.stack.into_owned(),
                ranks: vec![rank],
            }),
        }
    }

    /// Gives the job's status if this is the end of a rank that crashed.
    pub fn on_exit(&mut self, rank: Name, dumped_core: bool) -> Option<u8> {
        *self.dumped.get_mut(&rank)? = dumped_core;
        Some(128 + self.kinds.first()?.signal as u8)
    }

    pub fn report(&self, job: &Supervisor, symbols: &mut Symbols) -> Option<String> {
        let mut text = String::new();
        for kind in self.kinds.iter().take(DETAILED) {
            let (&first, others) = kind.ranks.split_first()?;
            let _ = match kind.out_of_memory {
                true => write!(text, "{} ran out of memory", job.describe(first)),
                false => write!(text, "{} crashed with {}", job.describe(first), signal_name(kind.signal)),
            };
            kind.address.iter().for_each(|address| text.push_str(&format!(" at address {address:#x}")));
            match &kind.call {
                Some(call) => text.push_str(&format!(" in {call}")),
                None => text += " outside MPI",
            }
            if self.dumped[&first] {
                text += ", and dumped core";
            }
            if !others.is_empty() {
                let verb = if kind.out_of_memory { "ran out" } else { "crashed" };
                let _ = write!(text, "\n  {} {verb} in the same place", list_ranks(job, others));
            }
            let mut stack = &kind.stack[..];
            if kind.out_of_memory {
                text +=
                    "\n  Weft could not allocate more; see `ulimit -v`, and how many messages or objects are pending";
                // How the abort came about says nothing.
                stack = &stack[stack.iter().rposition(|frame| frame.is_ours).map_or(0, |last| last + 1)..];
            }
            symbols.backtrace(stack).iter().for_each(|line| text.push_str(&format!("\n    {line}")));
            text += "\n";
        }
        more(self.kinds.len(), DETAILED)
            .iter()
            .for_each(|more| text.push_str(&format!("  and crashes in {more} places")));
        (!text.is_empty()).then(|| text.trim_end().to_owned())
    }
}
