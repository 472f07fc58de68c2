//! Collectives between the two groups of an intercommunicator. Rank 0 speaks for its group where that saves messages.

use weft_plugin_api::{Buffer, Region};

use crate::blocks::Side;
use crate::circle::Circle;
use crate::messages::exchange;
use crate::places::Roster;
use crate::{Blocks, Call, Communicator, Reducer, Result, Root, hierarchy, level};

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
        Call::Gather { send: Some(own), root: Root::Rank(root), .. } => across.send(*root, own).await,
        Call::Gather { receive, .. } => exchange(across, Side::Nobody, Side::all(receive.as_ref())).await,
        Call::Scatter { receive: Some(own), root: Root::Rank(root), .. } => across.receive(*root, own).await,
        Call::Scatter { send, .. } => exchange(across, Side::all(send.as_ref()), Side::Nobody).await,
        Call::Allgather { send, receive } => {
            let cuts = receive.cuts();
            let packed = local.scratch(cuts.total())?;
            let blocks = leads.then(|| Blocks::of_cuts(packed, &cuts));
            exchange(across, Side::one(0, send.as_ref()), Side::all(blocks.as_ref())).await?;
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
            level::scatter(local, shares.as_ref(), Some(receive), 0, None).await
        }
        // A rank beside the root has no part, and the engine refuses the last two on an intercommunicator.
        Call::Bcast { .. } | Call::Reduce { .. } | Call::Scan { .. } | Call::Neighbours { .. } => Ok(()),
    }
}

async fn reduce_to_leader(local: Circle<'_>, by: &Reducer, send: &Buffer) -> Result<Option<Region>> {
    let total = (local.rank == 0).then(|| local.scratch(send.len())).transpose()?;
    hierarchy::reduce(local, by, local.packed(send)?, total, 0).await.map(|()| total)
}
