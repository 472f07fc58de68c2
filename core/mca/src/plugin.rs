//! Loads a plugin, once for the process, and opens modules of it.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::path::Path;

use abi_stable::abi_stability::abi_checking::{CheckingGlobals, check_layout_compatibility_with_globals};
use abi_stable::library::{LibraryError, RawLibrary, RootModule, lib_header_from_raw_library};
use weft_plugin_api::{Log, LogLevel, Open, PluginRef, RStr, Settings};

use crate::{Component, Error, Mca, Result, Value, logging};

/// A plugin's checked root module. Its library is never unloaded.
pub(crate) struct Loaded {
    root: Box<dyn Any + Send + Sync>,
    _library: ManuallyDrop<RawLibrary>,
}

/// Ends the job after a panic in a module, given the plugin's description and the cause.
pub type Fatal = extern "C" fn(source: RStr<'_>, cause: RStr<'_>);

impl Mca {
    /// Opens a new module of a plugin. `H` and `M` are the framework's host and module, such as `Host` and `BtlV1`.
    pub fn open<H, M>(&self, component: &Component, host: H, fatal: Fatal) -> Result<M>
    where
        PluginRef<H, M>: RootModule + Send + Sync,
    {
        let open = Open { settings: self.settings(component), log: self.log(component), fatal };
        let module = component.load::<PluginRef<H, M>>().and_then(|root| root.open()(open, host).into_result());
        module.map_err(|cause| cause.during(format_args!("cannot open {}", component.description())))
    }

    /// A component's parameters under their short names.
    pub fn settings(&self, component: &Component) -> Settings {
        let group = component.group();
        let own = self.parameters().iter().filter(|parameter| parameter.group == group);
        own.map(|parameter| (&parameter.short_name, parameter.value().into())).collect()
    }

    fn log(&self, component: &Component) -> Log {
        let level = self.verbosity(&component.framework).into_level().map_or(LogLevel::Error, LogLevel::from);
        Log { level, source: component.description().into(), write: logging::write }
    }
}

impl From<Value> for weft_plugin_api::Value {
    fn from(value: Value) -> Self {
        match value {
            Value::Size(bytes) => Self::Integer(bytes.try_into().unwrap_or(i64::MAX)),
            Value::Integer(number) => Self::Integer(number),
            Value::Boolean(truth) => Self::Boolean(truth),
            Value::Text(text) => Self::Text(text.into()),
            Value::List(items) => Self::List(items.into_iter().map(Into::into).collect()),
        }
    }
}

impl Component {
    /// "btl shm (FILE)". A plugin's log keeps it for as long as the process lasts.
    pub fn description(&self) -> &'static str {
        self.description.get_or_init(|| {
            let file = self.file.as_ref().map(|file| format!(" ({})", file.display())).unwrap_or_default();
            format!("{} {}{file}", self.framework, self.name).leak()
        })
    }

    /// The plugin's root module, such as `OpenBtl`.
    pub fn load<Root: RootModule + Send + Sync>(&self) -> Result<Root> {
        let file = self.file.as_deref().ok_or_else(|| Error::new("it is built in, and no plugin"))?;
        let loaded = self.loaded.get_or_init(|| load::<Root>(file));
        let root = loaded.as_ref().map_err(Error::clone)?.root.downcast_ref();
        root.copied().ok_or_else(|| Error::new("it belongs to another framework"))
    }
}

/// `RootModule::load_from_file` would give the first plugin for every later path, and its checker's tables would stay
/// for good, which valgrind reports as lost.
fn load<Root: RootModule + Send + Sync>(file: &Path) -> Result<Loaded> {
    let library = ManuallyDrop::new(RawLibrary::load_at(file).map_err(summary)?);
    // SAFETY: the library is never unloaded.
    let header = unsafe { lib_header_from_raw_library(&library) }.map_err(summary)?;
    let layout = header.layout().ok_or_else(mismatch)?;
    check_layout_compatibility_with_globals(Root::LAYOUT, layout, &CheckingGlobals::new()).map_err(|_| mismatch())?;
    // SAFETY: the layout has just been checked.
    let root = unsafe { header.init_root_module_with_unchecked_layout::<Root>() }.map_err(summary)?;
    Ok(Loaded { root: Box::new(root), _library: library })
}

fn mismatch() -> Error {
    Error::new("it was built for another version of the interface, or for another framework than it declares")
}

/// One line in place of `abi_stable`'s hundreds.
fn summary(error: LibraryError) -> Error {
    match error {
        LibraryError::OpenError { err, .. } => Error::new(err),
        LibraryError::GetSymbolError { .. } => Error::new("it has a manifest, but no constructor from export_plugin!"),
        LibraryError::RootModule { .. } => Error::new("it failed while it was being loaded"),
        _ => mismatch(),
    }
}
