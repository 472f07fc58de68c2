//! The two file components, `local` and `shared`. They differ only in how an open file moves its data.
//!
//! Neither ever reads bytes in order to write them back, so a write cannot undo another rank's.

mod direct;
mod disk;
mod file;
mod hints;
mod mapped;
mod pointer;
mod ranges;
mod two_phase;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use weft_plugin_api::io::{Fault, FileV1, Io, IoHost, IoResult, Opening, file_v1};
use weft_plugin_api::{RSlice, Settings};

pub const LOCAL_MANIFEST: &str = include_str!("local.toml");
pub const SHARED_MANIFEST: &str = include_str!("shared.toml");

type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone, Copy)]
pub enum Component {
    Local(Option<mapped::Policy>),
    Shared(hints::Defaults),
}

impl Component {
    pub fn local(_: IoHost, settings: &Settings) -> weft_plugin_api::Result<Self> {
        Ok(Self::Local(settings.boolean("map").then(|| mapped::Policy {
            window: settings.size("window_size").next_power_of_two() as u64,
            small_block: settings.size("small_block") as u64,
            largest_gap: settings.size("largest_gap") as u64,
        })))
    }

    pub fn shared(_: IoHost, settings: &Settings) -> weft_plugin_api::Result<Self> {
        Ok(Self::Shared(hints::Defaults {
            buffer_size: settings.size("buffer_size") as u64,
            aggregators_per_host: settings.size("aggregators_per_host") as u64,
        }))
    }
}

fn as_path(bytes: RSlice<'_, u8>) -> &Path {
    Path::new(OsStr::from_bytes(bytes.as_slice()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Io for Component {
    fn suits(&self, path: RSlice<'_, u8>, one_host: bool) -> bool {
        let can_map =
            || rustix::fs::statfs(folder_of(as_path(path))).is_ok_and(|system| mapped::Backing::of(&system).is_some());
        match self {
            Self::Local(policy) => one_host && policy.is_some() && can_map(),
            Self::Shared(_) => true,
        }
    }

    fn open(&self, opening: &Opening<'_>) -> IoResult<FileV1> {
        file::OpenFile::new(*self, opening).map(file_v1).into()
    }

    fn delete(&self, path: RSlice<'_, u8>) -> IoResult<()> {
        let path = as_path(path);
        std::fs::remove_file(path).map_err(|cause| Fault::new(format_args!("delete {}", path.display()), cause)).into()
    }
}
