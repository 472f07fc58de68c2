//! Stops a plugin's panic at the boundary.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, Once};

use abi_stable::std_types::{ROption, RSlice, RSliceMut, RStr, RVec};

use crate::btl::{Armed, Atomic, Contact, Endpoint, Event, Key, Label, Limits, Purpose, Receipt, Remote, Started};
use crate::links::Links;
use crate::pml::{Claim, Completions, Delivered, Envelope, Header, Mode, Outcome, Queued, Token, Wiring};
use crate::{Btl, Buffer, Error, Extension, Fallible, Log, Open, Peer, Pml, Region, Result};

/// A module whose panics end the job with a message that names its plugin.
pub struct Guarded<M> {
    pub(crate) module: M,
    pub(crate) alarm: Alarm,
}

#[derive(Clone, Copy)]
pub(crate) struct Alarm {
    log: Log,
    fatal: extern "C" fn(RStr<'_>, RStr<'_>),
}

impl<M> Guarded<M> {
    /// Runs a constructor with logging in place. Its panic becomes an error.
    pub fn open(open: &Open, construct: impl FnOnce() -> Result<M>) -> Result<Self> {
        // Only the first open of a plugin can set it, and later ones would set the same.
        let _ = tracing::subscriber::set_global_default(open.log);
        let module = catch_unwind(AssertUnwindSafe(construct)).unwrap_or_else(|panic| Err(described(panic)))?;
        Ok(Self { module, alarm: Alarm { log: open.log, fatal: open.fatal } })
    }
}

impl Alarm {
    #[inline(always)]
    pub(crate) fn catch<R>(&self, call: impl FnOnce() -> R) -> R {
        catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| self.raise(panic))
    }

    #[cold]
    fn raise(&self, panic: Box<dyn Any + Send>) -> ! {
        (self.fatal)(self.log.source, described(panic).to_string().as_str().into());
        std::process::abort()
    }
}

/// Where the last panic was, as " (at FILE:LINE)".
static PANIC_PLACE: Mutex<String> = Mutex::new(String::new());

/// Keeps every rank from printing a panic that the core reports once, unless `RUST_BACKTRACE` asks for more. A shared
/// object has a panic hook of its own, so this touches no other code.
#[doc(hidden)]
pub fn silence_panics() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted == "0") {
            std::panic::set_hook(Box::new(|panic| {
                if let (Some(place), Ok(mut kept)) = (panic.location(), PANIC_PLACE.lock()) {
                    *kept = format!(" (at {}:{})", place.file(), place.line());
                }
            }));
        }
    });
}

fn described(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    let place = PANIC_PLACE.lock().map(|place| place.clone()).unwrap_or_default();
    Error::from_panic(&format!("{}{place}", text.unwrap_or("no message")))
}

/// Implements the listed methods for [`Guarded`] by passing them on.
macro_rules! forward {
    (&self: $(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        fn $name(&self, $($argument: $kind),*) $(-> $result)? {
            self.alarm.catch(|| self.module.$name($($argument),*))
        }
    )*};
    (&mut self: $(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        fn $name(&mut self, $($argument: $kind),*) $(-> $result)? {
            let module = &mut self.module;
            self.alarm.catch(move || { module }.$name($($argument),*))
        }
    )*};
}
pub(crate) use forward;

impl<B: Btl> Btl for Guarded<B> {
    self::forward! { &self:
        fn limits() -> Limits;
        fn address() -> RVec<u8>;
    }
    forward! { &mut self:
        fn connect(contact: Contact<'_>) -> Fallible<ROption<Endpoint>>;
        fn disconnect(endpoint: Endpoint);
        fn reserve(endpoint: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>>;
        fn commit(more: bool);
        fn push() -> bool;
        fn poll() -> Event<'_>;
        fn arm() -> Armed;
        fn disarm();
        fn wake(endpoint: Endpoint);
        fn expose(to: Endpoint, region: Region, purpose: Purpose) -> ROption<Key>;
        fn conceal(key: Key);
        fn get(from: Remote, into: Region, receipt: Receipt) -> Fallible<Started>;
        fn put(from: Region, to: Remote, receipt: Receipt) -> Fallible<Started>;
        fn atomic(update: Atomic, at: Remote, old: Region, receipt: Receipt) -> Fallible<Started>;
        fn farewell() -> bool;
        fn close() -> Fallible<()>;
        fn extension(name: RStr<'_>, version: u32) -> ROption<Extension>;
    }
}

impl<P: Pml> Pml for Guarded<P> {
    forward! { &self:
        fn queues(most: usize) -> RVec<Queued>;
    }
    forward! { &mut self:
        fn try_send(links: &mut Links, header: &Header, data: &Buffer) -> bool;
        fn send(wiring: &mut Wiring, header: &Header, mode: Mode, data: &Buffer, token: Token) -> bool;
        fn receive(done: &mut Completions, wanted: &Envelope, into: &Buffer, token: Token) -> bool;
        fn probe(wanted: &Envelope) -> ROption<Outcome>;
        fn claim(wanted: &Envelope) -> ROption<Claim>;
        fn receive_claimed(done: &mut Completions, id: u32, into: &Buffer, token: Token) -> bool;
        fn cancel(done: &mut Completions, token: Token) -> bool;
        fn deliver(done: &mut Completions, from: Peer, label: Label, bytes: RSlice<'_, u8>) -> Delivered;
        fn transferred(done: &mut Completions, id: u32) -> bool;
        fn progress(wiring: &mut Wiring) -> Fallible<bool>;
        fn reset(peer: Peer);
        fn close() -> Fallible<()>;
        fn extension(name: RStr<'_>, version: u32) -> ROption<Extension>;
    }
}
