//! What a plugin's shared object exports: a manifest that is read without loading it, and one constructor.

use std::ffi::c_void;

use abi_stable::StableAbi;
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::RStr;

use crate::{Btl, BtlV1, Fallible, Guarded, Host, Log, Pml, PmlV1, Result, Settings};

/// A table of functions whose layout its name and version fix.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Extension(#[sabi(unsafe_opaque_field)] pub *const c_void);

/// What every constructor is given.
#[repr(C)]
#[derive(Clone, StableAbi)]
pub struct Open {
    pub settings: Settings,
    pub log: Log,
    /// Ends the job, given the log's source and a cause.
    pub fatal: extern "C" fn(source: RStr<'_>, cause: RStr<'_>),
}

/// A plugin's constructor. `H` is what the host lends it, and `M` is the module.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = PluginRef)))]
pub struct Plugin<H, M> {
    #[sabi(last_prefix_field)]
    pub open: extern "C" fn(Open, H) -> Fallible<M>,
}

/// Each framework has a root module of its own, so that one can change while the others stay.
macro_rules! root_module {
    ($root:ty, $name:literal) => {
        impl abi_stable::library::RootModule for $root {
            abi_stable::declare_root_module_statics! {$root}
            const BASE_NAME: &'static str = $name;
            const NAME: &'static str = $name;
            const VERSION_STRINGS: abi_stable::sabi_types::VersionStrings =
                abi_stable::sabi_types::VersionStrings::new("1.0.0");
        }
    };
}
pub(crate) use root_module;

pub type OpenBtl = PluginRef<Host, BtlV1>;
pub type OpenPml = PluginRef<Host, PmlV1>;
self::root_module!(OpenBtl, "weft_btl_v1");
root_module!(OpenPml, "weft_pml_v1");

/// Opens a transport as [`export_plugin!`] does. Test benches use it to skip the shared object.
pub fn open_btl<B: Btl + 'static>(
    open: Open,
    host: Host,
    construct: impl FnOnce(Host, &Settings) -> Result<B>,
) -> Fallible<BtlV1> {
    Guarded::open(&open, || construct(host, &open.settings)).map(|btl| BtlV1::from_value(btl, TD_Opaque)).into()
}

/// Opens a matching layer as [`export_plugin!`] does.
pub fn open_pml<P: Pml + 'static>(
    open: Open,
    host: Host,
    construct: impl FnOnce(Host, &Settings) -> Result<P>,
) -> Fallible<PmlV1> {
    Guarded::open(&open, || construct(host, &open.settings)).map(|pml| PmlV1::from_value(pml, TD_Opaque)).into()
}

/// An ELF note of the owner "Weft" and type 1, which holds a manifest.
#[doc(hidden)]
#[repr(C, align(4))]
pub struct Note<const LEN: usize> {
    sizes_and_type: [u32; 3],
    owner: [u8; 8],
    manifest: [u8; LEN],
}

impl<const LEN: usize> Note<LEN> {
    pub const fn new(manifest: &str) -> Self {
        let manifest = *manifest.as_bytes().first_chunk().expect("LEN is the manifest's length");
        Self { sizes_and_type: [5, LEN as u32, 1], owner: *b"Weft\0\0\0\0", manifest }
    }
}

/// Makes a `cdylib` crate a plugin, given its framework, its manifest's text and its constructor.
///
/// ```text
/// export_plugin!(btl, include_str!("manifest.toml"), MyTransport::open);
/// ```
///
/// The constructor of a `btl` or `pml` is a `fn(Host, &Settings) -> Result<Module>`.
#[macro_export]
macro_rules! export_plugin {
    (btl, $manifest:expr, $construct:expr) => {
        $crate::export_plugin!(@ $crate::Host, $crate::BtlV1, $crate::open_btl, $manifest, $construct);
    };
    (pml, $manifest:expr, $construct:expr) => {
        $crate::export_plugin!(@ $crate::Host, $crate::PmlV1, $crate::open_pml, $manifest, $construct);
    };
    (io, $manifest:expr, $construct:expr) => {
        $crate::export_plugin!(@ $crate::io::IoHost, $crate::io::IoV1, $crate::io::open_io, $manifest, $construct);
    };
    (@ $host:ty, $module:ty, $open:path, $manifest:expr, $construct:expr) => {
        const _: () = {
            use $crate::abi_stable;

            #[used]
            #[unsafe(link_section = ".note.weft")]
            static NOTE: $crate::Note<{ $manifest.len() }> = $crate::Note::new($manifest);

            extern "C" fn open_module(open: $crate::Open, host: $host) -> $crate::Fallible<$module> {
                $crate::silence_panics();
                $open(open, host, $construct)
            }

            fn root_module() -> $crate::PluginRef<$host, $module> {
                abi_stable::prefix_type::PrefixTypeTrait::leak_into_prefix($crate::Plugin { open: open_module })
            }

            extern "C" fn load() -> abi_stable::library::RootModuleResult {
                abi_stable::library::__call_root_module_loader(root_module)
            }

            // What `#[export_root_module]` makes, which would need `abi_stable` among the plugin's own dependencies.
            #[unsafe(export_name = "_1as_0lib_1header_0root_bmodule_bloader")]
            // SAFETY: `load` gives a root module of this very type.
            static HEADER: abi_stable::library::LibHeader = unsafe {
                abi_stable::library::LibHeader::from_constructor::<$crate::PluginRef<$host, $module>>(
                    load,
                    abi_stable::library::CheckTypeLayout::Yes,
                )
            };
        };
    };
}
