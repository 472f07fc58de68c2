//! Opens btl and pml plugins, and ends the job when one panics.

use std::cell::RefCell;
use std::rc::Rc;

use weft_bootstrap::Bootstrap;
use weft_mca::{Component, Mca};
use weft_plugin_api::abi_stable::library::RootModule;
use weft_plugin_api::{Error, Host, PluginRef, RStr};

use crate::services::Lender;

/// The launcher of the newest instance. It is read by a panicking module, whose caller already holds the lock.
struct Launcher(RefCell<Option<Rc<dyn Bootstrap>>>);

// SAFETY: modules are opened and called only under the process's lock.
unsafe impl Sync for Launcher {}

static LAUNCHER: Launcher = Launcher(RefCell::new(None));

/// Ends the job after a panic in a plugin's module.
pub extern "C" fn plugin_panicked(plugin: RStr<'_>, cause: RStr<'_>) {
    if let Some(launcher) = &*LAUNCHER.0.borrow() {
        launcher.abort(1, &format!("rank {}: {plugin} failed: {cause}", launcher.job().me.rank));
    }
}

pub(crate) struct Failure {
    pub cause: Error,
    /// Whether the file is broken, as against a component that found nothing to work with.
    pub is_fault: bool,
}

pub(crate) fn open<M>(mca: &Mca, component: &Component, asked: bool, lender: &Lender) -> Result<M, Failure>
where
    PluginRef<Host, M>: RootModule + Send + Sync,
{
    LAUNCHER.0.replace(Some(lender.directory.bootstrap.clone()));
    mca.open(component, lender.host(asked), plugin_panicked).map_err(|cause| {
        let is_fault = component.load::<PluginRef<Host, M>>().is_err() || cause.is_panic();
        Failure { cause, is_fault }
    })
}
