//! MPI's objects and rules: one module for each chapter of the standard.
//!
//! An MPI function is `pub fn name(mpi: &Process, inputs…) -> Result<outputs>`. It runs under the lock that
//! [`enter`] takes, so objects are shared through `Rc` and changed through `Cell` and `RefCell`. The lock is let go
//! while a call waits or runs a user's callback: no `RefCell` may stay borrowed across either.

#[macro_use]
mod error;

mod data;
mod handle;
mod instance;
mod process;
mod values;

pub mod args;
pub mod attribute;
pub mod collective;
pub mod comm;
pub mod datatype;
pub mod diagnosis;
pub mod dynamic;
pub mod environment;
pub mod errors;
pub mod file;
pub mod group;
pub mod info;
pub mod op;
pub mod p2p;
pub mod pack;
pub mod request;
pub mod session;
pub mod tool;
pub mod topology;
pub mod window;

pub use attribute::{AttributeValue, Keyval};
pub use comm::Comm;
pub use data::{Data, PlainData};
pub use datatype::Datatype;
pub use error::{Error, Result};
pub use errors::{Class, Errhandler, ErrorCode, Subject};
pub use file::File;
pub use group::Group;
pub use handle::{Handle, Kind, Object, Table};
pub use info::Info;
pub use instance::Instance;
pub use op::Op;
pub use p2p::Message;
pub use process::{Process, enter, enter_at_once};
pub use request::{Request, Statuses};
pub use session::Session;
pub use values::{Address, Aint, Comparison, Count, Offset, Rank, Status, Tag, ThreadLevel};
pub use window::Window;
