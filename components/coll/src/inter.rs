//! Collectives between the two groups of an intercommunicator. Rank 0 speaks for its group where that saves messages.

use weft_plugin_api::{Buffer, Region};

use crate::circle::Circle;
use crate::messages::exchange;
use crate::messages::slots::{self, SLOT, Slots};
use crate::places::Roster;
use crate::side::Side;
use crate::tuning::{Algorithm, Chooser};
use crate::{Blocks, Call, Communicator, Reducer, Result, Root, hierarchy};

pub(crate) async fn perform(comm: &Communicator, remote_size: usize, call: &Call) -> Result {
    let remote = Roster { rank: comm.team.rank, size: remote_size, remote: true, ..Roster::default() };
    let (local, across) = (Circle::whole(comm), Circle::new(comm, &remote));
    let leads = local.rank == 0;
    match call {
        Call::Barrier => {
            hierarchy::barrier(local).await?;
            if leads {
                across.swap(0, &Buffer::EMPTY, 0, &Buffer::EMPTY).await?;
            }
            hierarchy::bcast(local, &Buffer::EMPTY, 0).await
        }
        Call::Bcast { data, root: Root::Here } => across.send(0, data).await,
        Call::Bcast { data, root: Root::Rank(root) } => {
            if leads {
                across.receive(*root, data).await?;
            }
            hierarchy::bcast(local, data, 0).await
        }
        Call::Gather { send: Some(own), root: Root::Rank(root), .. } => gather(across, Some((*root, own)), None).await,
        Call::Gather { receive, .. } => gather(across, None, receive.as_ref()).await,
        Call::Scatter { receive: Some(own), root: Root::Rank(root), .. } => {
            scatter(across, None, Some((*root, own))).await
        }
        Call::Scatter { send, .. } => scatter(across, send.as_ref(), None).await,
        Call::Allgather { send, receive } => {
            let cuts = receive.cuts();
            let packed = local.scratch(cuts.total())?;
            let blocks = leads.then(|| Blocks::of_cuts(packed, &cuts));
            gather(across, send.as_ref().map(|own| (0, own)), blocks.as_ref()).await?;
            hierarchy::bcast(local, &packed.into(), 0).await.map(|()| receive.unpack(&cuts, packed))
        }
        Call::Alltoall { send, receive } => exchange(across, Side::all(send.as_ref()), Side::All(receive)).await,
        Call::Reduce { receive: Some(receive), .. } => across.receive(0, receive).await,
        Call::Reduce { send, by, root: Root::Rank(root), .. } => match reduce_to_leader(local, by, send).await? {
            Some(total) => across.send(*root, &total.into()).await,
            None => Ok(()),
        },
        Call::Allreduce { send, receive, by } => {
            if let Some(total) = reduce_to_leader(local, by, send).await? {
                across.swap(0, &total.into(), 0, receive).await?;
            }
            hierarchy::bcast(local, receive, 0).await
        }
        Call::ReduceScatter { send, receive, by, cuts } => {
            let mut shares = None;
            if let Some(total) = reduce_to_leader(local, by, send).await? {
                let theirs = local.scratch(total.len())?;
                across.swap(0, &total.into(), 0, &theirs.into()).await?;
                shares = Some(Blocks::of_cuts(theirs, cuts));
            }
            hierarchy::scatter(local, shares.as_ref(), Some(receive), 0, None).await
        }
        // A rank beside the root has no part, and the engine refuses the last two on an intercommunicator.
        Call::Bcast { .. } | Call::Reduce { .. } | Call::Scan { .. } | Call::Neighbours { .. } => Ok(()),
    }
}

/// A leaf's root in the remote group, and its block.
type Leaf<'a> = Option<(usize, &'a Buffer)>;

fn side(leaf: Leaf<'_>) -> Side<'_> {
    leaf.map_or(Side::Nobody, |(root, own)| Side::One(root, own))
}

/// The groups cannot compare their blocks' sizes beforehand, so they use slots whatever those are.
fn relayed(across: Circle<'_>, chooser: Chooser) -> bool {
    across.tuning().choose(chooser, SLOT * across.round(), across.round(), false) == Algorithm::Logarithmic
}

/// Room at rank 0 for the slots of its group.
fn slots_of(local: Circle<'_>) -> Result<Slots> {
    local.scratch(if local.rank == 0 { local.size * SLOT } else { 0 }).map(Slots)
}

/// In an allgather, rank 0 is both a leaf and a root.
async fn gather(across: Circle<'_>, leaf: Leaf<'_>, all: Option<&Blocks>) -> Result {
    if !relayed(across, Chooser::Gather) {
        return exchange(across, side(leaf), Side::all(all)).await;
    }
    let relay = async |own: Slots, theirs: Slots| {
        let (local, mut ours) = (Circle::whole(across.comm), None);
        if let Some((root, _)) = leaf {
            let slots = slots_of(local)?;
            hierarchy::gather(local, own.whole().as_ref(), slots.each().as_ref(), 0, Some(SLOT)).await?;
            ours = slots.whole().map(|slots| (root, slots));
        }
        let ours = ours.as_ref().map(|(root, slots)| (*root, slots));
        exchange(across, side(ours), Side::one(0, theirs.whole().as_ref())).await
    };
    slots::exchange(across, side(leaf), Side::all(all), relay).await
}

async fn scatter(across: Circle<'_>, all: Option<&Blocks>, leaf: Leaf<'_>) -> Result {
    if !relayed(across, Chooser::Scatter) {
        return exchange(across, Side::all(all), side(leaf)).await;
    }
    let relay = async |theirs: Slots, own: Slots| {
        let Some((root, _)) = leaf else {
            return exchange(across, Side::one(0, theirs.whole().as_ref()), Side::Nobody).await;
        };
        let local = Circle::whole(across.comm);
        let ours = slots_of(local)?;
        if let Some(ours) = ours.whole() {
            across.receive(root, &ours).await?;
        }
        hierarchy::scatter(local, ours.each().as_ref(), own.whole().as_ref(), 0, Some(SLOT)).await
    };
    slots::exchange(across, Side::all(all), side(leaf), relay).await
}

async fn reduce_to_leader(local: Circle<'_>, by: &Reducer, send: &Buffer) -> Result<Option<Region>> {
    let total = (local.rank == 0).then(|| local.scratch(send.len())).transpose()?;
    hierarchy::reduce(local, by, local.packed(send)?, total, 0).await.map(|()| total)
}
