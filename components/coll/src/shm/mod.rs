//! The `shm` component: collectives among the ranks of one host, without messages.
//!
//! Each rank has a *board* in shared memory, which only it writes and all others read in place. A collective is a
//! series of *steps*, as many on every rank. In a step a rank posts one slot, reads the slots that it needs, and
//! releases the step. A rank that needs nothing, such as the root of a broadcast, runs ahead until its ring is full.

mod board;
mod exchange;
mod face;
mod movement;
mod reduction;
mod session;
mod short;
mod shuttles;
mod stage;
mod stream;

/// What [`face`] needs from the machine. The `loom` test puts its own in this module's place.
mod platform {
    pub use std::sync::atomic::{AtomicU64, Ordering};
}

pub(crate) use board::{Board, Pool};
pub(crate) use exchange::Exchange;
pub(crate) use movement::{allgather, barrier, bcast};
pub(crate) use reduction::{reduce, reduce_scatter, scan};
pub(crate) use session::Session;
pub(crate) use short::Short;
pub(crate) use stream::Readers;
