//! Makes blocks of differing sizes regular, so that other ranks can pass them on.
//!
//! Only a block's two ends know its size. Each block gets a slot, with its length and, if they fit, its bytes. The
//! slots travel as any small blocks do. So every count is checked, and only a long block costs a message of its own.

use weft_plugin_api::{Buffer, Region};

use super::{exchange_where, zeroed};
use crate::Result;
use crate::blocks::Blocks;
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::side::Side;

pub(crate) const SLOT: usize = 64;
const LENGTH: usize = size_of::<u64>();

/// A slot for each rank of a [`Side`].
#[derive(Clone, Copy)]
pub(crate) struct Slots(pub Region);

impl Slots {
    /// All of them as one block, unless there are none.
    pub fn whole(self) -> Option<Buffer> {
        (!self.0.is_empty()).then(|| self.0.into())
    }

    /// Each of them as a block, unless there are none.
    pub fn each(self) -> Option<Blocks> {
        (!self.0.is_empty()).then(|| Blocks::even(self.0, self.0.len() / SLOT))
    }

    /// Each rank, its block, and the two parts of its slot.
    fn beside(self, side: Side<'_>) -> impl Iterator<Item = (usize, Buffer, Region, Region)> {
        side.ranks().zip((0..).step_by(SLOT)).filter_map(move |(rank, at)| {
            Some((rank, side.block(rank)?, self.0.cut(at..at + LENGTH), self.0.cut(at + LENGTH..at + SLOT)))
        })
    }
}

fn is_long(block: &Buffer) -> bool {
    block.len() > SLOT - LENGTH
}

/// Does what [`super::exchange`] does. `relay` takes the outgoing slots to their readers, and fills the incoming ones.
pub(crate) async fn exchange(
    circle: Circle<'_>,
    send: Side<'_>,
    receive: Side<'_>,
    relay: impl AsyncFnOnce(Slots, Slots) -> Result,
) -> Result {
    let slots = |side: Side<'_>| zeroed(circle, side.ranks().len() * SLOT).map(Slots);
    let (outgoing, incoming) = (slots(send)?, slots(receive)?);
    for (_, block, length, data) in outgoing.beside(send) {
        length.with_bytes_mut(|bytes| bytes.copy_from_slice(&(block.len() as u64).to_le_bytes()));
        if !is_long(&block) {
            data.cut(0..block.len()).pack_from(&block, 0);
        }
    }
    relay(outgoing, incoming).await?;
    let in_place = |from: usize| !circle.remote && from == circle.rank && send.block(from).is_none();
    for (from, block, length, data) in incoming.beside(receive).filter(|(from, ..)| !in_place(*from)) {
        let given = length.with_bytes(|bytes| bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word)));
        circle.comm.compare_lens(circle.member(from), given as usize, block.len())?;
        if !is_long(&block) {
            data.cut(0..block.len()).unpack_into(&block, 0);
        }
    }
    exchange_where(circle, send, receive, &is_long).await
}
