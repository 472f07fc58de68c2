//! Writes out where ranks wait: for a deadlock, and for `weft status`.

use std::collections::BTreeMap;
use std::fmt::Write;

use weft_bootstrap::wire::Name;
use weft_diagnosis::notes::{Snapshot, Wait};

use super::symbols::Symbols;
use super::{list_ranks, more};
use crate::root::Supervisor;

/// Ranks that a deadlock report describes one by one.
const DETAILED: usize = 8;

type Snapshots<'a> = BTreeMap<Name, &'a Snapshot>;

fn place(wait: &Wait, symbols: &mut Symbols) -> String {
    symbols
        .caller(&wait.stack)
        .map_or_else(|| wait.call.clone(), |caller| format!("{}, called from {caller}", wait.call))
}

fn describe(text: &mut String, who: &str, snapshot: &Snapshot, symbols: &mut Symbols) {
    for wait in &snapshot.waits {
        let _ = write!(text, "\n  {who} is in {}", place(wait, symbols));
        wait.awaited.iter().for_each(|(what, _)| text.push_str(&format!("\n    waiting for {what}")));
    }
}

/// A chain of ranks in which each waits for the next, and the last for the first.
fn cycle(ranks: &Snapshots<'_>) -> Vec<Name> {
    let awaited = |rank| ranks.get(&rank)?.waits.iter().flat_map(|wait| &wait.awaited).find_map(|awaited| awaited.1);
    let mut visited_from = BTreeMap::new();
    for &start in ranks.keys() {
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(rank) = next {
            match visited_from.insert(rank, start) {
                None => path.push(rank),
                Some(from) if from == start => return path.into_iter().skip_while(|&before| before != rank).collect(),
                Some(_) => break,
            }
            next = awaited(rank);
        }
    }
    Vec::new()
}

pub fn deadlock(job: &Supervisor, ranks: &Snapshots<'_>, symbols: &mut Symbols) -> String {
    let mut text = String::from("deadlock: every rank is waiting, and no message is on its way");
    let cycle = cycle(ranks);
    if let Some(&first) = cycle.first() {
        let chain: Vec<String> = cycle.iter().take(DETAILED).map(|&rank| job.label(rank)).collect();
        let skipped = more(cycle.len(), DETAILED).map(|more| format!(" -> {more}")).unwrap_or_default();
        let _ = write!(text, "\n  the cycle: {}{skipped} -> {}", chain.join(" -> "), job.label(first));
    }
    // Ranks are taken from each place in turn, so that the odd one out of thousands is shown.
    let mut by_place = BTreeMap::<String, Vec<Name>>::new();
    for (&rank, snapshot) in ranks {
        let places: Vec<String> = snapshot.waits.iter().map(|wait| place(wait, symbols)).collect();
        by_place.entry(places.join(" and ")).or_default().push(rank);
    }
    let in_turn = (0..DETAILED).flat_map(|turn| by_place.values().filter_map(move |alike| alike.get(turn)));
    let mut shown = Vec::new();
    for &rank in cycle.iter().take(DETAILED / 2).chain(in_turn) {
        if shown.len() < DETAILED && !shown.contains(&rank) {
            shown.push(rank);
        }
    }
    shown.sort();
    for &rank in &shown {
        describe(&mut text, &job.describe(rank), ranks[&rank], symbols);
        let unreceived = ranks[&rank].queues.iter().filter(|line| line.starts_with("unreceived"));
        unreceived.for_each(|line| text.push_str(&format!("\n    {line}")));
    }
    for (place, mut alike) in by_place {
        alike.retain(|rank| !shown.contains(rank));
        if !alike.is_empty() {
            let _ = write!(text, "\n  {}: also in {place}", list_ranks(job, &alike));
        }
    }
    let exited: Vec<Name> = job.ranks().filter(|(_, rank)| rank.exit.is_some()).map(|(name, _)| name).collect();
    if !exited.is_empty() {
        let _ = write!(text, "\n  {}: exited", list_ranks(job, &exited));
    }
    text + "\n  to let such a job run on: --mca mpi_detect_deadlock false"
}

pub fn status(job: &Supervisor, answers: &BTreeMap<Name, Snapshot>, symbols: &mut Symbols) -> String {
    let mut text = String::new();
    for (name, rank) in job.ranks() {
        let who = job.describe(name);
        match answers.get(&name) {
            Some(snapshot) if !snapshot.waits.is_empty() => {
                let seconds = snapshot.waits.iter().map(|wait| wait.seconds).fold(0.0, f32::max);
                describe(&mut text, &format!("{who}, for {seconds:.1} s,"), snapshot, symbols);
            }
            None if rank.exit.is_some() => text.push_str(&format!("\n  {who} has exited")),
            _ => text.push_str(&format!("\n  {who} is running")),
        }
        let queues = answers.get(&name).into_iter().flat_map(|snapshot| &snapshot.queues);
        queues.for_each(|line| text.push_str(&format!("\n    {line}")));
    }
    text
}
