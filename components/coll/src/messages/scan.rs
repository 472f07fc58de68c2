//! Scans, in the order of [`crate::order::Tree::of_scan`]. An output is the input itself or lies apart from it.

use weft_plugin_api::{Buffer, Region};

use super::reduction::segment_and_share;
use super::{Batch, exchange, exchange_where, finish_all};
use crate::Result;
use crate::blocks::{Blocks, Cuts, pieces};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::order::doubling;
use crate::reducer::Reducer;
use crate::side::Side;
use crate::tuning::{Algorithm, Chooser};

/// An exclusive scan leaves the output of rank 0 alone.
pub(crate) async fn scan(circle: Circle<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    match circle.choose(Chooser::Scan, input.len()) {
        Algorithm::Bandwidth => scan_by_shares(circle, by, input, output, inclusive).await,
        _ => scan_by_doubling(circle, by, input, output, inclusive).await,
    }
}

/// Each rank collects one share of every input, does the rounds of doubling on them, and hands out the results.
async fn scan_by_shares(circle: Circle<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    let (segment, widest) = segment_and_share(circle, by, input.len());
    let (room, first) = (circle.scratch(circle.size * widest)?, usize::from(!inclusive));
    for piece in pieces(input.len(), segment) {
        let cuts = Cuts::shares(piece.len(), by.element(), circle.size);
        let len = cuts.block(circle.rank).len();
        let parts = Blocks::even(room.cut(0..circle.size * len), circle.size);
        exchange(circle, Side::All(&Blocks::of_cuts(input.cut(piece.clone()), &cuts)), Side::All(&parts)).await?;

        let part = |rank: usize| room.cut(rank * len..(rank + 1) * len);
        by.fold_prefixes(circle.size - first, part, part)?;

        let result = |rank: usize| rank.checked_sub(first).map_or(Buffer::EMPTY, |last| part(last).into());
        let results = Blocks::listed((0..circle.size).map(result).collect());
        let own = (circle.rank >= first).then(|| Blocks::of_cuts(output.cut(piece), &cuts));
        exchange_where(circle, Side::All(&results), Side::all(own.as_ref()), &|block| !block.is_empty()).await?;
    }
    Ok(())
}

/// An exclusive scan moves every input one rank up, and then scans the ranks from 1 on.
async fn scan_by_doubling(circle: Circle<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    let (first, incoming) = (usize::from(!inclusive), circle.scratch(input.len())?);
    let shift = async |distance: usize, lowest: usize, outgoing: Region| {
        let from = circle.rank.checked_sub(distance).filter(|from| *from >= lowest);
        let mut batch: Batch = from.map(|from| circle.start_receive(from, &incoming.into())).into_iter().collect();
        if circle.rank + distance < circle.size {
            batch.extend(circle.start_send(circle.rank + distance, &outgoing.into()));
        }
        finish_all(circle, batch).await.map(|()| from.is_some())
    };
    if inclusive {
        output.copy_from(input);
    } else if shift(1, 0, input).await? {
        output.copy_from(incoming);
    } else {
        return Ok(());
    }
    for distance in doubling(circle.size - first) {
        if shift(distance, first, output).await? {
            by.combine(incoming, output, output)?;
        }
    }
    Ok(())
}
