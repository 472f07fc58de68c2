//! All that the author of a Weft plugin needs.
//!
//! Implement [`Btl`], [`Pml`] or [`io::Io`], write a manifest, and name both in [`export_plugin!`].
//!
//! # Rules for every plugin
//!
//! - **Threads.** Calls to a module may come from any thread, but never two at once. A module needs no lock.
//! - **State.** A module is opened and closed any number of times in one process, so it keeps no mutable statics.
//! - **Waiting.** No call of a btl or pml blocks, unless its documentation says so.
//! - **Panics** are caught. One in `open` fails the open; any other ends the job with the plugin's name.
//!   Only `RUST_BACKTRACE=1` prints them as they happen, which a panic in a thread of the plugin's own needs.

// `sabi_trait` expands to such impls.
#![allow(non_local_definitions)]

pub mod btl;
mod buffer;
mod copy;
mod error;
mod export;
mod guard;
mod host;
mod identity;
pub mod io;
mod layout;
pub mod links;
mod log;
mod pause;
pub mod pml;
pub mod prefetch;
mod region;
mod settings;

pub use abi_stable;
pub use abi_stable::std_types::{RNone, ROption, RResult, RSlice, RSliceMut, RSome, RStr, RString, RVec};
pub use tracing;

pub use btl::{Btl, BtlV1};
pub use buffer::Buffer;
pub use copy::copy_short;
pub use error::{Error, Fallible, Result};
pub use export::{Extension, Note, Open, OpenBtl, OpenPml, Plugin, PluginRef, open_btl, open_pml};
pub use guard::{Guarded, silence_panics};
pub use host::{Host, Identity, Services, SharedPlace};
pub use identity::{Peer, ProcessName};
pub use layout::{Layout, Run, SharedLayout};
pub use log::{Log, LogLevel};
pub use pause::Pause;
pub use pml::{Pml, PmlV1};
pub use region::Region;
pub use settings::{Settings, Value};
