//! Collective buffering. The file is cut into windows, which are dealt to the aggregators a round at a time. In each
//! round every rank sends an aggregator the runs that it has in that window, with their data or to ask for it.
//!
//! This is a state machine: the core carries its messages.

use std::collections::HashMap;
use std::ops::Range;

use weft_plugin_api::io::{Access, Fault, Hints, Parcels, Step};
use weft_plugin_api::{RVec, Run};

use crate::direct::{blocks, each_run, span};
use crate::disk::Disk;
use crate::hints::{Buffering, Defaults, Tuning};

/// If the data fills less than one part in this many of its span, most rounds would be nearly empty.
const SPARSEST: u64 = 64;
/// If the ranks together access each byte more often than this, an aggregator's messages would outgrow its buffer.
const MOST_OVERLAP: u64 = 2;

pub struct TwoPhase {
    pub tuning: Tuning,
    /// Every rank, in the order in which they become aggregators: one of each host, and then the next of each.
    candidates: Vec<usize>,
    /// The access under way.
    call: Option<Call>,
    window: Vec<u8>,
}

struct Call {
    /// This rank's positions, without those that a read finds past the end of the file.
    mine: Range<u64>,
    fault: Option<Fault>,
    phase: Phase,
    /// The start of this round's first window, and the end of all data.
    left: Range<u64>,
    width: u64,
    aggregators: usize,
    /// For each aggregator, this rank's positions in this round.
    shares: Vec<Range<u64>>,
}

/// What the last step sent.
enum Phase {
    Spans,
    Runs,
    Replies,
}

fn encode(words: &[u64], out: &mut RVec<u8>) {
    words.iter().for_each(|word| out.extend_from_copy_slice(&word.to_le_bytes()));
}

fn decode<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let words = bytes.as_chunks().0;
    std::array::from_fn(|number| u64::from_le_bytes(words[number]))
}

/// The blocks that a parcel lists, and the data after them.
fn unwrap(parcel: &[u8]) -> (impl Iterator<Item = Range<u64>>, &[u8]) {
    let (runs, data) =
        if parcel.is_empty() { (parcel, parcel) } else { parcel[8..].split_at(decode::<1>(parcel)[0] as usize) };
    let runs = runs.chunks(32).map(decode);
    (
        runs.flat_map(|[offset, len, stride, count]| {
            blocks(Run { offset: offset as i64, len, stride: stride as i64, count })
        }),
        data,
    )
}

impl TwoPhase {
    pub fn new(defaults: Defaults, hosts: &[u64], hints: &Hints) -> Self {
        let mut counts = HashMap::<u64, usize>::new();
        let mut order: Vec<_> = (hosts.iter().enumerate())
            .map(|(rank, host)| (*counts.entry(*host).and_modify(|n| *n += 1).or_default(), rank))
            .collect();
        order.sort_unstable();
        let mut tuning = Tuning::new(defaults, hosts.len() as u64, counts.len() as u64);
        tuning.apply(hints);
        Self { tuning, candidates: order.into_iter().map(|(_, rank)| rank).collect(), call: None, window: Vec::new() }
    }

    /// `None` says that every rank does better to move its own data.
    pub fn step(&mut self, disk: &Disk, access: &Access, received: Parcels) -> Option<Step> {
        let Some(mut call) = self.call.take() else { return (!access.atomic).then(|| self.announce(disk, access)) };
        match call.phase {
            Phase::Spans => call.divide(&received)?,
            Phase::Runs if access.writes => call.attempt(|| write_window(disk, &mut self.window, &received)),
            Phase::Runs => {
                let mut replies: Parcels = received.iter().map(|_| RVec::new()).collect();
                call.attempt(|| read_window(disk, &mut self.window, &received, &mut replies));
                self.call = Some(Call { phase: Phase::Replies, ..call });
                return Some(Step::Exchange(replies));
            }
            Phase::Replies => {
                for (share, &aggregator) in call.shares.iter().zip(&self.candidates) {
                    access.data.unpack((share.start - access.position) as usize, &received[aggregator]);
                }
            }
        }
        if call.left.is_empty() {
            return Some(Step::Done(call.fault.map_or(Ok(call.mine.end - call.mine.start), Err).into()));
        }
        let parcels = call.next_round(access, &self.candidates);
        self.call = Some(call);
        Some(Step::Exchange(parcels))
    }

    fn announce(&mut self, disk: &Disk, access: &Access) -> Step {
        let (mut mine, mut fault) = (access.position..access.position + access.data.len() as u64, None);
        if !access.writes && access.ascending {
            let size = disk.size().map_err(|cause| fault = Some(cause)).unwrap_or(0);
            mine.end = access.view.position_of(size, mine.clone());
        }
        let span = if mine.is_empty() { 0..0 } else { span(&access.view, mine.clone()) };
        let buffering =
            if access.ascending { self.tuning.buffering[usize::from(access.writes)] } else { Buffering::Never };
        let mut bytes = RVec::new();
        encode(&[span.start, span.end, mine.end - mine.start, buffering as u64], &mut bytes);
        encode(&[self.tuning.aggregators(), self.tuning.buffer_size, self.tuning.unit()], &mut bytes);
        self.call =
            Some(Call { mine, fault, phase: Phase::Spans, left: 0..0, width: 0, aggregators: 0, shares: Vec::new() });
        Step::Gather(bytes)
    }
}

impl Call {
    /// After a fault the rounds go on, since the other ranks wait for them, but the file is left alone.
    fn attempt(&mut self, work: impl FnOnce() -> crate::Result<()>) {
        if self.fault.is_none() {
            self.fault = work().err();
        }
    }

    /// Lays out the windows, by rank 0's hints, if aggregation pays. Every rank comes to the same answer.
    fn divide(&mut self, announced: &Parcels) -> Option<()> {
        let [.., buffering, aggregators, buffer_size, unit] = decode::<7>(&announced[0]);
        let mut spans: Vec<[u64; 4]> = announced.iter().map(|bytes| decode(bytes)).collect();
        if spans.iter().any(|span| span[3] == Buffering::Never as u64) {
            return None;
        }
        spans.retain(|span| span[2] > 0);
        spans.sort_unstable();
        let (start, end) = (spans.first()?[0], spans.iter().map(|span| span[1]).max()?);
        let bytes = spans.iter().fold(0u64, |sum, span| sum.saturating_add(span[2]));
        let interleaved = spans.windows(2).any(|pair| pair[1][0] < pair[0][1]);
        let fitting = bytes >= (end - start) / SPARSEST && bytes / MOST_OVERLAP <= end - start;
        (fitting && (interleaved || buffering == Buffering::Always as u64)).then(|| {
            self.left = start - start % unit..end;
            let even_share = (end - self.left.start).div_ceil(aggregators).next_multiple_of(unit);
            self.width = even_share.min((buffer_size - buffer_size % unit).max(unit));
            self.aggregators = aggregators as usize;
            tracing::debug!("{aggregators} aggregators take bytes {:?}, {} at a time", self.left, self.width);
        })
    }

    fn next_round(&mut self, access: &Access, candidates: &[usize]) -> Parcels {
        let mut parcels: Parcels = candidates.iter().map(|_| RVec::new()).collect();
        let mut from = self.shares.last().map_or(self.mine.start, |share| share.end);
        self.shares.clear();
        for &aggregator in &candidates[..self.aggregators] {
            self.left.start += self.width;
            let to = access.view.position_of(self.left.start, from..self.mine.end);
            if to > from {
                parcels[aggregator] = wrap(access, from..to);
            }
            self.shares.push(std::mem::replace(&mut from, to)..to);
        }
        self.phase = Phase::Runs;
        parcels
    }
}

/// The length of the list of runs, the list, and for a write the data.
fn wrap(access: &Access, positions: Range<u64>) -> RVec<u8> {
    let mut parcel = RVec::from(vec![0; 8]);
    let _ = each_run(&access.view, positions.clone(), |run| {
        encode(&[run.offset as u64, run.len, run.stride as u64, run.count], &mut parcel);
        Ok(true)
    });
    let listed = parcel.len();
    parcel[..8].copy_from_slice(&(listed as u64 - 8).to_le_bytes());
    if access.writes {
        parcel.resize(listed + (positions.end - positions.start) as usize, 0);
        access.data.pack((positions.start - access.position) as usize, &mut parcel[listed..]);
    }
    parcel
}

/// The bytes of the file between which all that the parcels list lies.
fn hull(parcels: &Parcels) -> Option<Range<u64>> {
    let ends = parcels.iter().filter(|parcel| !parcel.is_empty()).map(|parcel| {
        let [listed, first] = decode(parcel);
        let [offset, len, stride, count] = decode(&parcel[listed as usize - 24..]);
        first..offset.wrapping_add(stride.wrapping_mul(count - 1)) + len
    });
    ends.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// Writes the bytes that some rank sent, and no others.
fn write_window(disk: &Disk, window: &mut Vec<u8>, parcels: &Parcels) -> crate::Result<()> {
    let Some(hull) = hull(parcels) else { return Ok(()) };
    window.resize((hull.end - hull.start) as usize, 0);
    let mut sent = vec![0u8; window.len()];
    for parcel in parcels {
        let (blocks, mut data) = unwrap(parcel);
        for block in blocks {
            let place = (block.start - hull.start) as usize..(block.end - hull.start) as usize;
            let bytes;
            (bytes, data) = data.split_at(place.len());
            window[place.clone()].copy_from_slice(bytes);
            sent[place].fill(1);
        }
    }
    let mut start = 0;
    while start < sent.len() {
        let end = start + streak(&sent[start..]);
        if sent[start] == 1 {
            disk.write(&window[start..end], hull.start + start as u64)?;
        }
        start = end;
    }
    Ok(())
}

/// How many marks equal the first.
fn streak(marks: &[u8]) -> usize {
    let whole = 64 * marks.as_chunks().0.iter().take_while(|line| **line == [marks[0]; 64]).count();
    whole + marks[whole..].iter().take_while(|mark| **mark == marks[0]).count()
}

fn read_window(disk: &Disk, window: &mut Vec<u8>, requests: &Parcels, replies: &mut Parcels) -> crate::Result<()> {
    let Some(hull) = hull(requests) else { return Ok(()) };
    window.resize((hull.end - hull.start) as usize, 0);
    if disk.read(window, hull.start)? < window.len() {
        return Err(disk.fault("read", std::io::Error::other("it became shorter during the call")));
    }
    for (request, reply) in requests.iter().zip(replies) {
        for block in unwrap(request).0 {
            reply.extend_from_copy_slice(
                &window[(block.start - hull.start) as usize..(block.end - hull.start) as usize],
            );
        }
    }
    Ok(())
}
