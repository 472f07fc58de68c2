//! The `coll` framework: every collective operation, on buffers that the engine has checked.
//!
//! A [`Communicator`] runs its collectives one after another, in the order in which they were started. Each algorithm
//! is one `async fn`, which serves the blocking, nonblocking and persistent forms. A call passes through:
//!
//! - `call`, which brings its arguments into the form that algorithms work on, or `inter` for two groups;
//! - `hierarchy`, which splits it into a part within each host and a part among hosts;
//! - `level`, which gives each part to `shm` if its ranks have boards in shared memory, and otherwise to `messages`.
//!
//! A call on boards skips all three when `communicator` can begin it at once.
//!
//! Every choice rests on values that all ranks agree on. `agreement` finds out when they do not.

mod agreement;
mod blocks;
mod call;
mod circle;
mod communicator;
mod digest;
mod error;
mod graph;
mod hierarchy;
mod inter;
mod level;
mod memory;
mod messages;
mod order;
mod places;
mod reducer;
mod route;
mod shm;
mod side;
mod tuning;

pub use blocks::{Blocks, Cuts};
pub use call::{Call, Collective, Root};
pub use communicator::{Attempt, Communicator, Framework, Turn};
pub use digest::{Form, Kind};
pub use error::{Cause, Error, Result};
pub use graph::Graph;
pub use reducer::Reducer;
