//! Broadcast, gather and scatter.

use weft_plugin_api::{Buffer, Region};

use super::{Batch, exchange, finish_all, symmetric};
use crate::Result;
use crate::blocks::{Blocks, Cuts};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::order::{Meeting, Seats};
use crate::side::Side;
use crate::tuning::{Algorithm, Chooser};

pub(crate) async fn bcast(circle: Circle<'_>, data: &Buffer, root: usize) -> Result {
    match circle.choose(Chooser::Bcast, data.len()) {
        Algorithm::Flat => bcast_flat(circle, data, root).await,
        Algorithm::Logarithmic => {
            descend(circle, &Seats::new(circle.size).path(circle.rank, root), |_| data.clone()).await
        }
        algorithm => bcast_shares(circle, data, root, algorithm).await,
    }
}

pub(super) async fn bcast_flat(circle: Circle<'_>, data: &Buffer, root: usize) -> Result {
    if circle.rank == root {
        exchange(circle, Side::All(&Blocks::repeated(data.clone(), circle.size)), Side::Nobody).await
    } else {
        circle.receive(root, data).await
    }
}

/// Scatters a share to each rank, and gathers the shares at all.
async fn bcast_shares(circle: Circle<'_>, data: &Buffer, root: usize, algorithm: Algorithm) -> Result {
    let packed = if circle.rank == root { circle.packed(data)? } else { circle.room_for(data)? };
    let cuts = Cuts::shares(data.len(), 1, circle.size);
    let below = |edge: &Meeting| packed.cut(cuts.start(edge.lower.start)..cuts.start(edge.lower.end)).into();
    descend(circle, &Seats::new(circle.size).path(circle.rank, root), below).await?;
    match algorithm {
        Algorithm::Halving => symmetric::disseminate(circle, packed, &cuts, Some(root)).await?,
        _ => symmetric::ring(circle, packed, &cuts, Some(root)).await?,
    }
    if circle.rank != root {
        circle.settle(packed, data);
    }
    Ok(())
}

/// Passes down each edge of a tree what `part` gives for it.
async fn descend(circle: Circle<'_>, path: &[Meeting], part: impl Fn(&Meeting) -> Buffer) -> Result {
    let mut sends = Batch::new();
    for edge in path {
        if edge.leads {
            sends.extend(circle.start_send(edge.peer, &part(edge)));
        } else {
            circle.receive(edge.peer, &part(edge)).await?;
        }
    }
    finish_all(circle, sends).await
}

/// The packed blocks of a rank and of all below it in a tree.
struct Subtree {
    path: Vec<Meeting>,
    first: usize,
    len: usize,
    packed: Region,
}

impl Subtree {
    fn new(circle: Circle<'_>, root: usize, len: usize) -> Result<Self> {
        let path = Seats::new(circle.size).path(circle.rank, root);
        let ranks = if circle.rank == root { 0..circle.size } else { path[0].lower.clone() };
        Ok(Self { path, first: ranks.start, len, packed: circle.scratch(ranks.len() * len)? })
    }

    fn blocks(&self, ranks: &std::ops::Range<usize>) -> Region {
        self.packed.cut((ranks.start - self.first) * self.len..(ranks.end - self.first) * self.len)
    }
}

/// Gathers blocks of `len` bytes up a tree. `own` is absent at a root that works in place.
pub(crate) async fn gather_by_tree(
    circle: Circle<'_>,
    own: Option<&Buffer>,
    all: Option<&Blocks>,
    root: usize,
    len: usize,
) -> Result {
    let (me, tree) = (circle.rank, Subtree::new(circle, root, len)?);
    circle.copy_own(own.cloned().or_else(|| Some(all?.block(me))), Some(tree.blocks(&(me..me + 1)).into()))?;
    let children = tree.path.iter().filter(|edge| edge.leads);
    let receives = children.map(|edge| circle.start_receive(edge.peer, &tree.blocks(&edge.lower).into()));
    finish_all(circle, receives.collect()).await?;
    match all {
        Some(all) => all.unpack(&all.cuts(), tree.packed),
        None => circle.send(tree.path[0].peer, &tree.packed.into()).await?,
    }
    Ok(())
}

/// The reverse of [`gather_by_tree`].
pub(crate) async fn scatter_by_tree(
    circle: Circle<'_>,
    all: Option<&Blocks>,
    own: Option<&Buffer>,
    root: usize,
    len: usize,
) -> Result {
    let (me, tree) = (circle.rank, Subtree::new(circle, root, len)?);
    if let Some(all) = all {
        all.pack(&all.cuts(), tree.packed);
    }
    descend(circle, &tree.path, |edge| tree.blocks(&edge.lower).into()).await?;
    circle.copy_own(Some(tree.blocks(&(me..me + 1)).into()), own.cloned())
}
