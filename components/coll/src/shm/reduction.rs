//! Reductions on boards. A reader combines the posts where they lie.

use std::ops::Range;

use weft_plugin_api::{Buffer, Region};

use super::Session;
use super::face::LINE;
use crate::blocks::{Cuts, pieces};
use crate::memory::Bytes;
use crate::{Reducer, Result};

/// How much more one step may reduce where a second costs context switches, or where it stops leaves running ahead.
const DEARER_STEP: usize = 8;

impl Session<'_> {
    /// Whether a reader can afford to reduce the whole vectors of all ranks.
    #[inline]
    pub(super) fn suits_one_step(self, len: usize, readers_are_few: bool) -> bool {
        let factor = if readers_are_few || self.host.crowded { DEARER_STEP } else { 1 };
        self.host.size == 2 || len * self.host.size <= self.tuning().whole * factor
    }

    /// Each rank's operand in a step, which is `own` for this rank.
    #[inline]
    pub(super) fn operands(self, step: u64, offset: usize, own: Region) -> impl Fn(usize) -> Region {
        #[inline(always)]
        move |rank| if rank == self.host.rank { own } else { self.posted(rank, step).cut(offset..offset + own.len()) }
    }
}

/// Cuts `len` into pieces of whole elements and, where that is possible, of whole cache lines.
#[inline]
fn piece_len(len: usize, most: usize, by: &Reducer) -> usize {
    if len <= most {
        return len;
    }
    let unit = if by.element() * LINE <= most { by.element() * LINE } else { by.element() };
    (most / unit * unit).max(by.element())
}

/// The result goes to the ranks that have an `output`: to all, or to one.
#[inline]
pub(crate) async fn reduce(
    session: Session<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    to_all: bool,
) -> Result {
    if to_all && session.has_many_ranks() && session.suits_one_step(input.len(), true) {
        return Box::pin(allreduce_through_one(session, by, input, output)).await;
    }
    if !session.suits_one_step(input.len(), !to_all) {
        return Box::pin(reduce_by_shares(session, by, input, output)).await;
    }
    reduce_whole(session, by, input, output, to_all).await
}

async fn allreduce_through_one(session: Session<'_>, by: &Reducer, input: Region, output: Option<Region>) -> Result {
    reduce_whole(session, by, input, output.filter(|_| session.host.rank == 0), false).await?;
    super::bcast(session, &output.map_or(Buffer::EMPTY, Buffer::from), 0).await
}

/// Each rank that has an `output` reduces everything.
#[inline]
async fn reduce_whole(
    session: Session<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    to_all: bool,
) -> Result {
    let most = if to_all { session.chunk() } else { session.pipeline_chunk(input.len()) };
    for piece in pieces(input.len(), piece_len(input.len(), most, by)) {
        let own = input.cut(piece.clone());
        let step = session.post_copy(if to_all || output.is_none() { own } else { own.cut(0..0) }).await?;
        if let Some(output) = output {
            session.await_all(step).await?;
            session.prefetch_following(0..session.host.size, !to_all && piece.end < input.len());
            by.fold(session.host.size, session.operands(step, 0, own), output.cut(piece))?;
        }
        session.release();
    }
    Ok(())
}

/// A vector with a share for each rank to reduce. Each round works through one slice of every share.
struct Shares<'a> {
    session: Session<'a>,
    input: Region,
    cuts: &'a Cuts,
    widest: usize,
    slice: usize,
}

impl<'a> Shares<'a> {
    fn new(session: Session<'a>, by: &Reducer, input: Region, cuts: &'a Cuts) -> Self {
        let widest = (0..session.host.size).map(|rank| cuts.block(rank).len()).max().unwrap_or(0);
        Self { session, input, cuts, widest, slice: piece_len(widest, session.share(), by) }
    }

    fn rounds(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        pieces(self.widest, self.slice)
    }

    /// Where a round's slice of the share of `rank` lies in the vector.
    fn of(&self, rank: usize, round: &Range<usize>) -> Range<usize> {
        let share = self.cuts.block(rank);
        share.end.min(share.start + round.start)..share.end.min(share.start + round.end)
    }

    /// Gives the other ranks their slices, and returns the operands of this rank's.
    async fn swap(&self, round: &Range<usize>) -> Result<impl Fn(usize) -> Region + use<'a>> {
        let (session, host) = (self.session, self.session.host);
        let fill = |room: Region| {
            for rank in host.others() {
                let (slice, start) = (self.input.cut(self.of(rank, round)), rank * round.len());
                room.cut(start..start + slice.len()).pack_from(&slice.into(), 0);
            }
            Ok(())
        };
        let step = session.post(host.size * round.len(), fill).await?;
        session.await_all(step).await?;
        let (own, offset) = (self.input.cut(self.of(host.rank, round)), host.rank * round.len());
        host.others().try_for_each(|rank| session.part(rank, step, offset, own.len()).map(drop))?;
        Ok(session.operands(step, offset, own))
    }
}

/// Each rank reduces its share straight onto its board, from where the others collect it.
async fn reduce_by_shares(session: Session<'_>, by: &Reducer, input: Region, output: Option<Region>) -> Result {
    let host = session.host;
    let cuts = Cuts::shares(input.len(), by.element(), host.size);
    let shares = Shares::new(session, by, input, &cuts);
    for round in shares.rounds() {
        let (operands, own) = (shares.swap(&round).await?, shares.of(host.rank, &round));
        let step = session.post(own.len(), |room| by.fold(host.size, operands, room)).await?;
        if let Some(output) = output {
            output.cut(own.clone()).copy_from(session.part(host.rank, step, 0, own.len())?);
            session.await_all(step).await?;
            for rank in host.others() {
                let slice = output.cut(shares.of(rank, &round));
                slice.copy_from(session.part(rank, step, 0, slice.len())?);
            }
        }
        session.release();
    }
    Ok(())
}

pub(crate) async fn reduce_scatter(
    session: Session<'_>,
    by: &Reducer,
    input: Region,
    cuts: &Cuts,
    output: Region,
) -> Result {
    let shares = Shares::new(session, by, input, cuts);
    for round in shares.rounds() {
        let operands = shares.swap(&round).await?;
        by.fold(session.host.size, operands, output.cut(round.start.min(output.len())..round.end.min(output.len())))?;
        session.release();
    }
    Ok(())
}

pub(crate) async fn scan(session: Session<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    /// The last of so few ranks combines no more than each would by shares.
    const FEW_RANKS: usize = 4;
    let host = session.host;
    if host.size > FEW_RANKS && !session.suits_one_step(input.len(), true) {
        return Box::pin(scan_by_shares(session, by, input, output, usize::from(!inclusive))).await;
    }
    let (ranks, is_last) = (host.rank + usize::from(inclusive), host.rank + 1 == host.size);
    for piece in pieces(input.len(), piece_len(input.len(), session.pipeline_chunk(input.len()), by)) {
        let own = input.cut(piece.clone());
        let step = session.post_copy(if is_last { own.cut(0..0) } else { own }).await?;
        for rank in 0..host.rank {
            session.await_post(rank, step).await?;
        }
        if ranks > 0 {
            by.fold_prefix(ranks, session.operands(step, 0, own), output.cut(piece))?;
        }
        session.release();
    }
    Ok(())
}

/// Each rank works out its share of every result straight onto its board. The ranks from `first` on have one.
async fn scan_by_shares(session: Session<'_>, by: &Reducer, input: Region, output: Region, first: usize) -> Result {
    let host = session.host;
    let cuts = Cuts::shares(input.len(), by.element(), host.size);
    let (shares, results) = (Shares::new(session, by, input, &cuts), host.size - first);
    for round in shares.rounds() {
        let (operands, len) = (shares.swap(&round).await?, shares.of(host.rank, &round).len());
        let fill = |room: Region| by.fold_prefixes(results, operands, |index| room.cut(index * len..(index + 1) * len));
        let step = session.post(results * len, fill).await?;
        session.await_all(step).await?;
        if let Some(index) = host.rank.checked_sub(first) {
            for rank in 0..host.size {
                let slice = output.cut(shares.of(rank, &round));
                slice.copy_from(session.part(rank, step, index * slice.len(), slice.len())?);
            }
        }
        session.release();
    }
    Ok(())
}
