//! Sums up the ranks' profiles, and writes their timeline in the trace event format that Perfetto opens.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, Write as _};
use std::path::{Path, PathBuf};

use serde_json::json;
use weft_bootstrap::wire::Name;
use weft_diagnosis::notes::Profile;

use crate::root::Supervisor;

pub struct Profiles {
    pub timeline: Option<PathBuf>,
    /// One for each instance of each rank.
    by_rank: BTreeMap<Name, Vec<Profile>>,
}

/// One quantity over all ranks.
#[derive(Default)]
struct Spread {
    count: u64,
    by_rank: BTreeMap<Name, u64>,
}

impl Spread {
    fn add(&mut self, rank: Name, count: u64, time: u64) {
        self.count += count;
        *self.by_rank.entry(rank).or_default() += time;
    }

    fn total(&self) -> u64 {
        self.by_rank.values().sum()
    }

    fn row(&self, name: &str, ranks: usize, job: &Supervisor) -> String {
        let Some((&slowest, &most)) = self.by_rank.iter().max_by_key(|(_, time)| **time) else { return String::new() };
        let least = if self.by_rank.len() < ranks { 0 } else { self.by_rank.values().copied().min().unwrap_or(0) };
        let [mean, least, most] = [self.total() / ranks as u64, least, most].map(|time| time as f64 / 1e9);
        let count = if self.count == 0 { String::new() } else { self.count.to_string() };
        format!("\n  {name:<32}{count:>12}{mean:>12.6}{least:>12.6}{most:>12.6}  {}", job.label(slowest))
    }
}

impl Profiles {
    pub fn new(timeline: Option<PathBuf>) -> Self {
        Self { timeline, by_rank: BTreeMap::new() }
    }

    pub fn add(&mut self, rank: Name, profile: Profile) {
        self.by_rank.entry(rank).or_default().push(profile);
    }

    fn all(&self) -> impl Iterator<Item = (Name, &Profile)> {
        self.by_rank.iter().flat_map(|(&rank, profiles)| profiles.iter().map(move |profile| (rank, profile)))
    }

    pub fn report(&self, job: &Supervisor) -> String {
        let ranks = self.by_rank.len();
        if ranks == 0 {
            return "there is no profile, since no rank finalized MPI".into();
        }
        let (mut calls, mut inside, mut outside) =
            (BTreeMap::<&str, Spread>::new(), Spread::default(), Spread::default());
        let mut traffic = BTreeMap::<&str, (u64, u64)>::new();
        for (rank, profile) in self.all() {
            for call in &profile.calls {
                calls.entry(&call.name).or_default().add(rank, call.count, call.time);
                inside.add(rank, call.count, call.time);
            }
            outside.add(rank, 0, profile.elapsed.saturating_sub(profile.calls.iter().map(|call| call.time).sum()));
            for (transport, frames, bytes) in &profile.traffic {
                let sum = traffic.entry(transport).or_default();
                *sum = (sum.0 + frames, sum.1 + bytes);
            }
        }
        let mut text = format!("profile of {ranks} ranks, in seconds for each rank");
        let _ = write!(text, "\n  {:<32}{:>12}{:>12}{:>12}{:>12}  on", "call", "count", "mean", "least", "most");
        let mut calls: Vec<_> = calls.into_iter().collect();
        calls.sort_by_key(|(_, spread)| std::cmp::Reverse(spread.total()));
        text.extend(calls.iter().map(|(name, spread)| spread.row(name, ranks, job)));
        text += &(inside.row("all of MPI", ranks, job) + &outside.row("outside MPI", ranks, job));
        let busiest = outside.by_rank.values().copied().max().unwrap_or(0) as f64;
        let excess = 100.0 * (busiest * ranks as f64 / outside.total().max(1) as f64 - 1.0).max(0.0);
        let _ = write!(text, "\n  imbalance: the busiest rank computes {excess:.0}% longer than the mean");
        for (transport, (frames, bytes)) in traffic {
            let _ = write!(text, "\n  btl {transport}: {bytes} bytes in {frames} frames");
        }
        if let Some(file) = &self.timeline {
            let left_out: u64 = self.all().map(|(_, profile)| profile.left_out).sum();
            let _ = match self.write_timeline(file, job) {
                Ok(()) if left_out > 0 => {
                    write!(text, "\n  the timeline is in {}, less the last {left_out} calls", file.display())
                }
                Ok(()) => write!(text, "\n  the timeline is in {}", file.display()),
                Err(cause) => write!(text, "\n  cannot write the timeline to {}: {cause}", file.display()),
            };
        }
        text
    }

    fn write_timeline(&self, file: &Path, job: &Supervisor) -> io::Result<()> {
        let origin = self.all().map(|(_, profile)| profile.start).min().unwrap_or(0);
        let mut out = BufWriter::new(File::create(file)?);
        let mut separator = "[";
        let mut emit = |event| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
        for (pid, (&rank, profiles)) in (1..).zip(&self.by_rank) {
            emit(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": job.label(rank)}}))?;
            for (profile, span) in
                profiles.iter().flat_map(|profile| profile.timeline.iter().map(move |span| (profile, span)))
            {
                let name = profile.calls.get(span.call as usize).map(|call| &call.name);
                let [begin, time] = [profile.start - origin + span.begin, span.time].map(|time| time as f64 / 1e3);
                emit(json!({"ph": "X", "name": name, "pid": pid, "tid": span.thread, "ts": begin, "dur": time}))?;
            }
        }
        writeln!(out, "\n]")?;
        out.flush()
    }
}
