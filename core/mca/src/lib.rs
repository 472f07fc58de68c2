//! The component core: which components exist, how they are configured, which are chosen, and in what order they open
//! and close.
//!
//! A rank calls [`process`]; a command calls [`Mca::load`] with its own [`Overrides`]. Both read the plugins' manifests
//! and the parameter files once, and open no plugin.

mod discovery;
mod layers;
mod lifecycle;
mod logging;
mod manifest;
mod note;
mod open_mpi;
mod parameter;
mod plugin;
mod prefix;
mod registry;
mod selection;
mod suggest;
mod value;

use std::sync::OnceLock;

pub use discovery::Component;
pub use layers::Overrides;
pub use lifecycle::{Frameworks, Module, Plan};
pub use logging::{forward_log, label_log};
pub use manifest::Builtin;
pub use parameter::{Parameter, Setting};
pub use plugin::Fatal;
pub use prefix::prefix;
pub use registry::Mca;
pub use selection::{Choice, Selection};
pub use suggest::{alternatives, did_you_mean};
pub use value::{Kind, Value};
pub use weft_plugin_api::{Error, Result};

#[doc(hidden)]
pub use inventory;

/// This process's components and parameters. The first call reads them and starts logging; later calls are free.
pub fn process() -> Result<&'static Mca> {
    static PROCESS: OnceLock<Result<Mca>> = OnceLock::new();
    let loaded = PROCESS.get_or_init(|| Mca::load(&Overrides::default()).inspect(Mca::start_logging));
    loaded.as_ref().map_err(Error::clone)
}
