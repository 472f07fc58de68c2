//! Gather, scatter and alltoall. Small blocks cross between hosts together, and long ones go straight to their readers.

use weft_plugin_api::{Buffer, Region};

use super::{Leaders, among};
use crate::blocks::Blocks;
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::messages::slots::{self, SLOT, Slots};
use crate::messages::{rooted, zeroed};
use crate::places::Levels;
use crate::side::Side;
use crate::tuning::Chooser;
use crate::{Result, level};

/// Whether blocks of `len` bytes, or else their slots, are passed on by other ranks. Across hosts that pays for few ranks too.
#[inline]
fn relayed(all: Circle<'_>, chooser: Chooser, len: Option<usize>) -> bool {
    let len = len.unwrap_or(SLOT);
    Table::new(all, len).is_some() && len <= all.tuning().small_block || level::is_relayed(all, chooser, len)
}

/// `len` is the size of every block, if all ranks know it.
#[inline]
pub(crate) async fn gather(
    all: Circle<'_>,
    own: Option<&Buffer>,
    blocks: Option<&Blocks>,
    root: usize,
    len: Option<usize>,
) -> Result {
    if !relayed(all, Chooser::Gather, len) {
        return level::gather(all, own, blocks, root, len).await;
    }
    if let Some(len) = len {
        return Box::pin(gather_small(all, own, blocks, root, len)).await;
    }
    let relay = async |own: Slots, slots: Slots| {
        gather_small(all, own.whole().as_ref(), slots.each().as_ref(), root, SLOT).await
    };
    Box::pin(slots::exchange(all, Side::one(root, own), Side::all(blocks), relay)).await
}

#[inline]
pub(crate) async fn scatter(
    all: Circle<'_>,
    blocks: Option<&Blocks>,
    own: Option<&Buffer>,
    root: usize,
    len: Option<usize>,
) -> Result {
    if !relayed(all, Chooser::Scatter, len) {
        return level::scatter(all, blocks, own, root, len).await;
    }
    if let Some(len) = len {
        return Box::pin(scatter_small(all, blocks, own, root, len)).await;
    }
    let relay = async |slots: Slots, own: Slots| {
        scatter_small(all, slots.each().as_ref(), own.whole().as_ref(), root, SLOT).await
    };
    Box::pin(slots::exchange(all, Side::all(blocks), Side::one(root, own), relay)).await
}

#[inline]
pub(crate) async fn alltoall(all: Circle<'_>, send: &Blocks, receive: &Blocks) -> Result {
    if !relayed(all, Chooser::Alltoall, receive.regular_len()) {
        return level::alltoall(all, send, receive).await;
    }
    if let Some(len) = receive.regular_len() {
        return Box::pin(alltoall_small(all, send, receive, len)).await;
    }
    let relay = async |outgoing: Slots, incoming: Slots| {
        alltoall_small(all, &Blocks::even(outgoing.0, all.size), &Blocks::even(incoming.0, all.size), SLOT).await
    };
    Box::pin(slots::exchange(all, Side::All(send), Side::All(receive), relay)).await
}

/// Blocks of one size, in a row for each host. The rows are padded to one length, so that they are regular blocks too.
#[derive(Clone, Copy)]
struct Table<'a> {
    all: Circle<'a>,
    levels: &'a Levels,
    len: usize,
}

impl<'a> Table<'a> {
    /// There is none where most of it would be padding.
    fn new(all: Circle<'a>, len: usize) -> Option<Self> {
        let levels = all.comm.places.levels.as_ref()?;
        (levels.leaders.size * levels.widest <= 2 * all.size).then_some(Self { all, levels, len })
    }

    fn row_len(self) -> usize {
        self.levels.widest * self.len
    }

    fn whole_len(self) -> usize {
        self.levels.leaders.size * self.row_len()
    }

    /// Each rank, and its place in `memory`.
    fn cells(self, memory: Region) -> impl Iterator<Item = (usize, Region)> {
        let hosts = self.levels.hosts(&self.all.comm.runtime, &self.all.comm.team).iter().enumerate();
        let cells = hosts.flat_map(move |(host, ranks)| ranks.iter().zip(host * self.levels.widest..));
        cells.map(move |(rank, cell)| (*rank as usize, memory.cut(cell * self.len..(cell + 1) * self.len)))
    }

    fn pack(self, blocks: &Blocks) -> Result<Region> {
        let memory = zeroed(self.all, self.whole_len())?;
        for (rank, cell) in self.cells(memory) {
            self.all.copy_own(Some(blocks.block(rank)), Some(cell.into()))?;
        }
        Ok(memory)
    }

    fn unpack(self, memory: Region, blocks: &Blocks) {
        self.cells(memory).for_each(|(rank, cell)| cell.unpack_into(&blocks.block(rank), 0));
    }

    fn rows(self, memory: Region) -> Blocks {
        Blocks::even(memory, self.levels.leaders.size)
    }

    /// Of memory with a part for each rank of the widest host, the parts of this host's ranks.
    fn here(self, memory: Region) -> Blocks {
        let ranks = self.levels.host.size;
        Blocks::even(memory.cut(0..memory.len() / self.levels.widest * ranks), ranks)
    }
}

async fn gather_small(
    all: Circle<'_>,
    own: Option<&Buffer>,
    blocks: Option<&Blocks>,
    root: usize,
    len: usize,
) -> Result {
    let Some(table) = Table::new(all, len) else { return level::gather(all, own, blocks, root, Some(len)).await };
    let Leaders { roster, top, here } = Leaders::new(all, table.levels, root);
    let leading =
        among(all, &roster).map(|leaders| zeroed(all, table.row_len()).map(|row| (leaders, row))).transpose()?;
    let (own, cells) = (own.cloned().or_else(|| Some(blocks?.block(root))), leading.map(|(_, row)| table.here(row)));
    level::gather(Circle::host(all.comm), own.as_ref(), cells.as_ref(), here, Some(len)).await?;
    let Some((leaders, row)) = leading else { return Ok(()) };
    let whole = blocks.map(|_| all.scratch(table.whole_len())).transpose()?;
    let rows = whole.map(|whole| table.rows(whole));
    rooted::gather_by_tree(leaders, Some(&row.into()), rows.as_ref(), top, row.len()).await?;
    whole.zip(blocks).inspect(|(whole, blocks)| table.unpack(*whole, blocks));
    Ok(())
}

async fn scatter_small(
    all: Circle<'_>,
    blocks: Option<&Blocks>,
    own: Option<&Buffer>,
    root: usize,
    len: usize,
) -> Result {
    let Some(table) = Table::new(all, len) else { return level::scatter(all, blocks, own, root, Some(len)).await };
    let Leaders { roster, top, here } = Leaders::new(all, table.levels, root);
    let mut cells = None;
    if let Some(leaders) = among(all, &roster) {
        let rows = blocks.map(|blocks| table.pack(blocks).map(|whole| table.rows(whole))).transpose()?;
        let row = all.scratch(table.row_len())?;
        rooted::scatter_by_tree(leaders, rows.as_ref(), Some(&row.into()), top, row.len()).await?;
        cells = Some(table.here(row));
    }
    level::scatter(Circle::host(all.comm), cells.as_ref(), own, here, Some(len)).await
}

/// A leader collects a table from each rank of its host, and trades with each other leader the rows for that host.
async fn alltoall_small(all: Circle<'_>, send: &Blocks, receive: &Blocks, len: usize) -> Result {
    let fits = |table: &Table<'_>| table.whole_len().saturating_mul(table.levels.widest) <= all.tuning().segment;
    let Some(table) = Table::new(all, len).filter(fits) else { return level::alltoall(all, send, receive).await };
    let (host, own, widest) = (Circle::host(all.comm), table.pack(send)?, table.levels.widest);
    let collected = (host.rank == 0).then(|| zeroed(all, widest * own.len())).transpose()?;
    let mut tables = collected.map(|collected| table.here(collected));
    level::gather(host, Some(&own.into()), tables.as_ref(), 0, Some(own.len())).await?;
    if let Some((leaders, collected)) = among(all, &table.levels.leaders).zip(collected) {
        let turned = all.scratch(collected.len())?;
        transpose(collected, turned, [widest, leaders.size], table.row_len());
        level::alltoall(leaders, &table.rows(turned), &table.rows(collected)).await?;
        transpose(collected, turned, [leaders.size * widest, widest], len);
        tables = Some(table.here(turned));
    }
    level::scatter(host, tables.as_ref(), Some(&own.into()), 0, Some(own.len())).await?;
    table.unpack(own, receive);
    Ok(())
}

/// `from` is a matrix of that shape, whose entries have `len` bytes.
fn transpose(from: Region, to: Region, [rows, columns]: [usize; 2], len: usize) {
    let entry = |matrix: Region, index: usize| matrix.cut(index * len..(index + 1) * len);
    for index in 0..rows * columns {
        entry(to, index % columns * rows + index / columns).copy_from(entry(from, index));
    }
}
