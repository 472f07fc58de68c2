//! A collective's arguments, and their way to the algorithms of an intracommunicator.

use weft_plugin_api::Buffer;

use crate::circle::Circle;
use crate::digest::Digest;
use crate::memory::Bytes;
use crate::shm::Short;
use crate::{Blocks, Communicator, Cuts, Form, Kind, Reducer, Result, hierarchy, inter, level};

/// The root, as this rank names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// In an intercommunicator, a rank of the remote group.
    Rank(usize),
    /// `MPI_ROOT`.
    Here,
    /// `MPI_PROC_NULL`: another rank of this group of an intercommunicator.
    Beside,
}

/// A buffer is absent where it has no meaning on this rank, and where `MPI_IN_PLACE` stands for it. A reduction in
/// place gives one buffer twice.
pub enum Call {
    Barrier,
    Bcast {
        data: Buffer,
        root: Root,
    },
    Gather {
        send: Option<Buffer>,
        receive: Option<Blocks>,
        root: Root,
    },
    Scatter {
        send: Option<Blocks>,
        receive: Option<Buffer>,
        root: Root,
    },
    Allgather {
        send: Option<Buffer>,
        receive: Blocks,
    },
    Alltoall {
        send: Option<Blocks>,
        receive: Blocks,
    },
    Reduce {
        send: Buffer,
        receive: Option<Buffer>,
        by: Reducer,
        root: Root,
    },
    Allreduce {
        send: Buffer,
        receive: Buffer,
        by: Reducer,
    },
    ReduceScatter {
        send: Buffer,
        receive: Buffer,
        by: Reducer,
        cuts: Cuts,
    },
    Scan {
        send: Buffer,
        receive: Buffer,
        by: Reducer,
    },
    /// Along the communicator's [`crate::Graph`].
    Neighbours {
        send: Blocks,
        receive: Blocks,
    },
}

pub struct Collective {
    pub kind: Kind,
    pub call: Call,
}

impl Collective {
    /// The size of every block of a gather or a scatter, unless they may differ.
    #[inline(always)]
    pub(crate) fn block_len(&self, own: &Option<Buffer>, all: &Option<Blocks>) -> Option<usize> {
        let len = all.as_ref().map_or(own.as_ref().map(Buffer::len), Blocks::regular_len);
        len.filter(|_| matches!(self.kind, Kind::Gather | Kind::Scatter))
    }

    /// The groups of an intercommunicator name the root differently, may give different amounts, and some of their
    /// ranks need give no operation. There, lengths are checked block by block.
    #[inline(always)]
    pub(crate) fn digest(&self, form: Form, inter: bool) -> Digest {
        let (by, root, bytes) = match &self.call {
            Call::Barrier | Call::Neighbours { .. } => (None, None, None),
            Call::Bcast { data, root } => (None, Some(root), Some(data.len())),
            Call::Gather { send: own, receive: all, root } | Call::Scatter { send: all, receive: own, root } => {
                (None, Some(root), self.block_len(own, all))
            }
            Call::Allgather { receive, .. } if self.kind == Kind::Allgatherv && !inter => {
                return self.digest_of_counts(form, 0, &receive.cuts());
            }
            Call::ReduceScatter { by, cuts, .. } if self.kind == Kind::ReduceScatter && !inter => {
                return self.digest_of_counts(form, by.code, cuts);
            }
            Call::Allgather { receive, .. } | Call::Alltoall { receive, .. } => (None, None, receive.regular_len()),
            Call::Reduce { send, by, root, .. } => (Some(by), Some(root), Some(send.len())),
            Call::Allreduce { send, by, .. } | Call::ReduceScatter { send, by, .. } | Call::Scan { send, by, .. } => {
                (Some(by), None, Some(send.len()))
            }
        };
        let (operation, root) = (by.map_or(0, |by| by.code), root.map(|root| root.rank()));
        if inter {
            Digest::new(self.kind, form, operation, None, None)
        } else {
            Digest::new(self.kind, form, operation, root, bytes)
        }
    }

    /// Ranks pass on each other's blocks in these calls, so the two ends of a block never compare its length.
    fn digest_of_counts(&self, form: Form, operation: u8, cuts: &Cuts) -> Digest {
        Digest::new(self.kind, form, operation, None, Some(cuts.total())).with_counts(cuts)
    }

    #[inline]
    pub(crate) async fn perform(&self, comm: &Communicator) -> Result {
        if let Some(remote) = &comm.remote {
            return Box::pin(inter::perform(comm, remote.len(), &self.call)).await;
        }
        if let Some(short) = Short::of(comm, self) {
            return Box::pin(short.perform()).await;
        }
        let all = Circle::whole(comm);
        match &self.call {
            Call::Barrier => hierarchy::barrier(all).await,
            Call::Bcast { data, root } => hierarchy::bcast(all, data, root.rank()).await,
            Call::Gather { send, receive, root } => {
                hierarchy::gather(all, send.as_ref(), receive.as_ref(), root.rank(), self.block_len(send, receive))
                    .await
            }
            Call::Scatter { send, receive, root } => {
                hierarchy::scatter(all, send.as_ref(), receive.as_ref(), root.rank(), self.block_len(receive, send))
                    .await
            }
            Call::Allgather { send, receive } => hierarchy::allgather(all, send.as_ref(), receive).await,
            Call::Alltoall { send: Some(send), receive } => hierarchy::alltoall(all, send, receive).await,
            Call::Alltoall { send: None, receive } => Box::pin(alltoall_in_place(all, receive)).await,
            Call::Reduce { send, receive, by, root } => {
                let output = receive.as_ref().map(|receive| all.room_for(receive)).transpose()?;
                hierarchy::reduce(all, by, all.packed(send)?, output, root.rank()).await?;
                output.zip(receive.as_ref()).inspect(|(output, receive)| all.settle(*output, receive));
                Ok(())
            }
            Call::Allreduce { send, receive, by } => {
                let output = all.room_for(receive)?;
                hierarchy::allreduce(all, by, all.packed(send)?, output).await.map(|()| all.settle(output, receive))
            }
            Call::ReduceScatter { send, receive, by, cuts } => {
                let apart = receive.region().filter(|_| receive.base() != send.base());
                let output = apart.map_or_else(|| all.scratch(receive.len()), Ok)?;
                hierarchy::reduce_scatter(all, by, all.packed(send)?, cuts, output).await?;
                if apart.is_none() {
                    output.unpack_into(receive, 0);
                }
                Ok(())
            }
            Call::Scan { send, receive, by } => {
                let (output, inclusive) = (all.room_for(receive)?, self.kind == Kind::Scan);
                hierarchy::scan(all, by, all.packed(send)?, output, inclusive).await?;
                if inclusive || all.rank > 0 {
                    all.settle(output, receive);
                }
                Ok(())
            }
            Call::Neighbours { send, receive } => level::neighbours(all, self.kind, send, receive).await,
        }
    }
}

impl Root {
    /// In an intracommunicator.
    #[inline]
    pub(crate) fn rank(self) -> usize {
        if let Self::Rank(rank) = self { rank } else { 0 }
    }
}

async fn alltoall_in_place(all: Circle<'_>, blocks: &Blocks) -> Result {
    let cuts = blocks.cuts();
    let copy = all.scratch(cuts.total())?;
    blocks.pack(&cuts, copy);
    hierarchy::alltoall(all, &Blocks::of_cuts(copy, &cuts), blocks).await
}
