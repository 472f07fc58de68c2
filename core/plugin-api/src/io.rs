//! The contract of a file component.
//!
//! A component moves bytes between a [`Buffer`] and a [`View`] of a file. The core keeps the file pointers, converts
//! representations, and makes every rank of a collective call return the same error.
//!
//! Calls may block. Those of a [`File`] run while other threads use MPI, so they must not clone the buffer or the
//! layout that they are lent. One file gets one call at a time, but two files may get calls at once.

use std::fmt::Display;
use std::ops::Range;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RBox, ROption, RResult, RSlice, RStr, RString, RVec, Tuple2};
use abi_stable::{StableAbi, sabi_trait};

use crate::guard::forward;
use crate::{
    Buffer, Extension, Fallible, Guarded, Layout, Open, PluginRef, Region, Result, Run, Settings, SharedLayout,
};

/// A file component as the core holds it.
pub type IoV1 = Io_TO<'static, RBox<()>>;
/// An open file as the core holds it.
pub type FileV1 = File_TO<'static, RBox<()>>;
pub type OpenIo = PluginRef<IoHost, IoV1>;
crate::export::root_module!(OpenIo, "weft_io_v1");

/// What the core lends a file component.
#[repr(C)]
#[derive(Clone, Copy, StableAbi)]
pub struct IoHost {
    /// Finds a service that was added after this interface was frozen.
    pub extension: extern "C" fn(name: RStr<'_>, version: u32) -> ROption<Extension>,
}

impl Default for IoHost {
    fn default() -> Self {
        extern "C" fn none(_: RStr<'_>, _: u32) -> ROption<Extension> {
            ROption::RNone
        }
        Self { extension: none }
    }
}

/// Why a file operation failed. The core derives the error class from `errno`.
#[repr(C)]
#[derive(Clone, Debug, StableAbi)]
pub struct Fault {
    pub errno: i32,
    pub message: RString,
}

impl Fault {
    #[cold]
    pub fn new(action: impl Display, cause: impl Into<std::io::Error>) -> Self {
        let cause = cause.into();
        Self { errno: cause.raw_os_error().unwrap_or(0), message: format!("cannot {action}: {cause}").into() }
    }
}

pub type IoResult<T> = RResult<T, Fault>;
/// Keys and values of an info object.
pub type Hints = RVec<Tuple2<RString, RString>>;
/// Bytes from or for each rank.
pub type Parcels = RVec<RVec<u8>>;

/// One rank's part in opening a file.
#[repr(C)]
#[derive(StableAbi)]
pub struct Opening<'a> {
    pub path: RSlice<'a, u8>,
    pub reads: bool,
    pub writes: bool,
    pub creates: bool,
    /// The file must not exist yet.
    pub exclusive: bool,
    pub rank: u32,
    /// A number for each rank's host.
    pub hosts: RSlice<'a, u64>,
    /// The same on every rank, and different for every open.
    pub id: u64,
    /// If the ranks have one host: 128 aligned bytes that they share, which start as zeros and last until the close.
    pub common: ROption<Region>,
    pub hints: &'a Hints,
}

/// The bytes of a file that one rank sees. A position counts them from the first.
#[repr(C)]
#[derive(Clone, StableAbi)]
pub struct View {
    pub displacement: i64,
    /// Absent if the view has no holes.
    pub layout: ROption<SharedLayout>,
}

impl View {
    /// Fills the start of `out` with the next runs of at most `len` bytes from `position` on, as offsets in the file.
    pub fn runs<'a>(&self, position: u64, len: u64, out: &'a mut [Run]) -> &'a [Run] {
        let listed = match &self.layout {
            ROption::RSome(layout) => layout.runs(position, len, out),
            ROption::RNone => {
                out[0] = Run { offset: position as i64, len, stride: 0, count: 1 };
                usize::from(len > 0)
            }
        };
        out[..listed].iter_mut().for_each(|run| run.offset = run.offset.wrapping_add(self.displacement));
        &out[..listed]
    }

    /// Where the byte at `position` lies in the file.
    #[inline]
    pub fn offset_of(&self, position: u64) -> u64 {
        match self.layout {
            ROption::RNone => position.wrapping_add_signed(self.displacement),
            ROption::RSome(_) => {
                self.runs(position, 1, &mut [Run::default()]).first().map_or(0, |run| run.offset as u64)
            }
        }
    }

    /// The first of some ascending positions that lies at or after `offset`, or else their end.
    pub fn position_of(&self, offset: u64, Range { mut start, mut end }: Range<u64>) -> u64 {
        if start == end || self.offset_of(end - 1) < offset {
            return end;
        }
        while start < end && self.offset_of(start) < offset {
            let middle = start + (end - start) / 2;
            (start, end) = if self.offset_of(middle) < offset { (middle + 1, end) } else { (start + 1, middle) };
        }
        start
    }
}

/// One read or write. Every offset that it reaches is valid as an `i64`.
#[repr(C)]
#[derive(StableAbi)]
pub struct Access {
    pub data: Buffer,
    pub view: View,
    /// Where in the view it begins.
    pub position: u64,
    pub writes: bool,
    /// Each of its bytes lies after the one before.
    pub ascending: bool,
    /// Other ranks must see all of it or none. In a collective call they agree on this.
    pub atomic: bool,
}

/// What a collective access needs next. Every rank asks for the same sequence, also after a fault.
#[repr(u8)]
#[derive(StableAbi)]
pub enum Step {
    /// Sends these bytes to every rank.
    Gather(RVec<u8>),
    /// Sends each rank its parcel.
    Exchange(Parcels),
    /// Ends with the bytes that this rank moved.
    Done(IoResult<u64>),
}

#[sabi_trait]
pub trait Io {
    /// Whether it is a good choice for a file, which may not exist yet. Only one rank asks.
    fn suits(&self, path: RSlice<'_, u8>, one_host: bool) -> bool;

    fn open(&self, opening: &Opening<'_>) -> IoResult<FileV1>;

    fn delete(&self, path: RSlice<'_, u8>) -> IoResult<()>;

    #[sabi(last_prefix_field)]
    fn extension(&self, _name: RStr<'_>, _version: u32) -> ROption<Extension> {
        ROption::RNone
    }
}

#[sabi_trait]
pub trait File {
    /// Gives the bytes moved, which are fewer than asked only for a read that meets the end of the file.
    fn access(&mut self, access: &Access) -> IoResult<u64>;

    /// Advances a collective access, given what each rank sent in the last step: nothing at first.
    /// One ends before the next begins.
    fn step(&mut self, access: &Access, received: Parcels) -> Step;

    fn size(&mut self) -> IoResult<u64>;

    /// Called on every rank while none accesses the file. With `reserve` it allocates, and never shrinks.
    fn resize(&mut self, size: u64, reserve: bool) -> IoResult<()>;

    /// Returns once this rank's writes are on the device.
    fn sync(&mut self) -> IoResult<()>;

    /// Adds to the shared pointer, and gives its value before.
    fn advance_shared(&mut self, by: u64) -> IoResult<u64>;

    /// Called on every rank while none uses the shared pointer.
    fn set_shared(&mut self, value: u64);

    fn set_hints(&mut self, hints: &Hints);

    /// The hints in use.
    fn hints(&self) -> Hints;

    /// Called once every rank's accesses have ended. Only the drop follows.
    fn close(&mut self) -> IoResult<()>;

    #[sabi(last_prefix_field)]
    fn extension(&mut self, _name: RStr<'_>, _version: u32) -> ROption<Extension> {
        ROption::RNone
    }
}

/// Wraps a file for [`Io::open`] to return.
pub fn file_v1(file: impl File + 'static) -> FileV1 {
    FileV1::from_value(file, TD_Opaque)
}

/// Opens a file component as [`export_plugin!`](crate::export_plugin) does.
pub fn open_io<I: Io + 'static>(
    open: Open,
    host: IoHost,
    construct: impl FnOnce(IoHost, &Settings) -> Result<I>,
) -> Fallible<IoV1> {
    Guarded::open(&open, || construct(host, &open.settings)).map(|io| IoV1::from_value(io, TD_Opaque)).into()
}

impl<I: Io> Io for Guarded<I> {
    forward! { &self:
        fn suits(path: RSlice<'_, u8>, one_host: bool) -> bool;
        fn delete(path: RSlice<'_, u8>) -> IoResult<()>;
        fn extension(name: RStr<'_>, version: u32) -> ROption<Extension>;
    }

    fn open(&self, opening: &Opening<'_>) -> IoResult<FileV1> {
        self.alarm.catch(|| self.module.open(opening)).map(|module| file_v1(Guarded { module, alarm: self.alarm }))
    }
}

impl<F: File> File for Guarded<F> {
    forward! { &self:
        fn hints() -> Hints;
    }
    forward! { &mut self:
        fn access(access: &Access) -> IoResult<u64>;
        fn step(access: &Access, received: Parcels) -> Step;
        fn size() -> IoResult<u64>;
        fn resize(size: u64, reserve: bool) -> IoResult<()>;
        fn sync() -> IoResult<()>;
        fn advance_shared(by: u64) -> IoResult<u64>;
        fn set_shared(value: u64);
        fn set_hints(hints: &Hints);
        fn close() -> IoResult<()>;
        fn extension(name: RStr<'_>, version: u32) -> ROption<Extension>;
    }
}
