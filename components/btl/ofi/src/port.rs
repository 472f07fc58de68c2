//! A safe face on the endpoint. It owns all memory that the provider may touch, so none is freed under it.

use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, RandomState};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};

use libfabric_sys::*;
use slab::Slab;
use weft_plugin_api::btl::{Key, Receipt};
use weft_plugin_api::{Error, Region, Result};

use crate::objects::{Objects, call};

/// A peer's entry in the address vector.
#[derive(Clone, Copy, Debug)]
pub struct Destination(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(usize);

/// Tells a link from a later one at the same index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId {
    pub index: usize,
    pub serial: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Receive(BufferId),
    Send(BufferId, LinkId),
    Read(Receipt, LinkId),
}

pub struct Completion {
    pub operation: Operation,
    /// How many bytes were received, or libfabric's number for the error.
    pub result: std::result::Result<usize, c_int>,
}

/// An operation in flight. The provider uses the start of it.
#[repr(C)]
struct Context {
    scratch: fi_context2,
    operation: Operation,
    registration: Option<Registration>,
    /// Its index in `Port::contexts`.
    index: usize,
}

struct Registration(NonNull<fid_mr>);

impl Registration {
    fn get(&self) -> fid_mr {
        // SAFETY: it is open.
        unsafe { self.0.read() }
    }

    fn descriptor(this: &Option<Self>) -> *mut c_void {
        this.as_ref().map_or(null_mut(), |registration| registration.get().mem_desc)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: it is open, and so is its domain.
        unsafe { call!(self.0.as_ptr().cast::<fid>(), ops.close()) };
    }
}

struct Buffer {
    bytes: Vec<u8>,
    registration: Option<Registration>,
    lent: bool,
}

pub struct Port {
    pub objects: Objects,
    /// The length of each buffer.
    pub packet: usize,
    pub inject_size: usize,
    pub max_message: usize,
    /// The provider's demands on registration.
    pub demands: c_int,
    key_mask: u64,
    keys: (RandomState, u64),
    buffers: Vec<Buffer>,
    /// Allocated once and reused. The provider holds pointers to those in flight.
    contexts: Vec<NonNull<Context>>,
    idle_contexts: Vec<usize>,
    exposed: Slab<Registration>,
}

impl Port {
    pub fn new(objects: Objects) -> Self {
        // SAFETY: an offer has all of its attributes.
        let (transmit, endpoint, domain) = unsafe {
            let info = *objects.info.as_ptr();
            (*info.tx_attr, *info.ep_attr, *info.domain_attr)
        };
        Self {
            packet: objects.info.packet(),
            objects,
            inject_size: transmit.inject_size,
            max_message: endpoint.max_msg_size,
            demands: domain.mr_mode,
            key_mask: u64::MAX >> (65 - 8 * domain.mr_key_size.clamp(1, 8)),
            keys: (RandomState::new(), 0),
            buffers: Vec::new(),
            contexts: Vec::new(),
            idle_contexts: Vec::new(),
            exposed: Slab::new(),
        }
    }

    pub fn insert(&mut self, name: &[u8]) -> Result<Destination> {
        // The provider decides by its own format how much it reads.
        let mut padded = name.to_vec();
        padded.resize(name.len().max(512) + 1, 0);
        let mut address = FI_ADDR_UNSPEC;
        // SAFETY: the vector is open, and the name is longer than any format.
        let inserted = unsafe {
            call!(self.objects.addresses, ops.insert(padded.as_ptr().cast(), 1, &mut address, 0, null_mut()))
        };
        self.objects.info.check("fi_av_insert", inserted as isize)?;
        if inserted == 1 { Ok(Destination(address)) } else { Err(Error::new("the provider refuses its address")) }
    }

    /// Nothing may be in flight to it.
    pub fn remove(&mut self, Destination(mut address): Destination) {
        // SAFETY: the vector is open. An entry that stays after an error goes with the vector.
        unsafe { call!(self.objects.addresses, ops.remove(&mut address, 1, 0)) };
    }

    fn register(&mut self, start: *mut u8, len: usize, access: u64) -> Result<Registration> {
        // A key that cannot be guessed is all that keeps strangers from exposed memory.
        self.keys.1 += 1;
        let key = self.keys.0.hash_one(self.keys.1) & self.key_mask;
        let (objects, mut new) = (&self.objects, null_mut());
        // SAFETY: the domain is open, and the memory outlives the registration.
        unsafe {
            let status = call!(objects.domain, mr.reg(start.cast(), len, access, 0, key, 0, &mut new, null_mut()));
            objects.info.check("fi_mr_reg", status as isize)?;
            let registration = Registration(NonNull::new(new).ok_or_else(|| Error::new("fi_mr_reg gave nothing"))?);
            if self.demands & FI_MR_ENDPOINT != 0 {
                objects.bind(new, objects.endpoint, 0)?;
                objects.enable(new)?;
            }
            Ok(registration)
        }
    }

    fn register_local(&mut self, start: *mut u8, len: usize, access: u64) -> Result<Option<Registration>> {
        (self.demands & FI_MR_LOCAL != 0).then(|| self.register(start, len, access)).transpose()
    }

    pub fn new_buffer(&mut self) -> Result<BufferId> {
        let mut bytes = vec![0; self.packet];
        let registration = self.register_local(bytes.as_mut_ptr(), bytes.len(), FI_SEND | FI_RECV)?;
        self.buffers.push(Buffer { bytes, registration, lent: false });
        Ok(BufferId(self.buffers.len() - 1))
    }

    #[inline]
    pub fn bytes(&mut self, id: BufferId) -> &mut [u8] {
        let buffer = &mut self.buffers[id.0];
        assert!(!buffer.lent, "the provider still has this buffer");
        &mut buffer.bytes
    }

    /// False means that the provider has no room now.
    #[inline]
    fn accepted(&self, call: &str, status: isize) -> Result<bool> {
        if status == -FI_EAGAIN as isize { Ok(false) } else { self.objects.info.check(call, status).map(|()| true) }
    }

    #[inline]
    fn start(
        &mut self,
        call: &str,
        operation: Operation,
        registration: Option<Registration>,
        start: impl FnOnce(*mut c_void) -> isize,
    ) -> Result<bool> {
        let index = self.idle_contexts.pop().unwrap_or_else(|| {
            let scratch = fi_context2 { internal: [null_mut(); 8] };
            let context = Context { scratch, operation, registration: None, index: self.contexts.len() };
            self.contexts.push(Box::leak(Box::new(context)).into());
            self.contexts.len() - 1
        });
        let context = self.contexts[index].as_ptr();
        // SAFETY: an idle context is ours alone.
        unsafe { ((*context).operation, (*context).registration) = (operation, registration) };
        self.set_lent(operation, true);
        let accepted = self.accepted(call, start(context.cast()));
        if accepted != Ok(true) {
            // SAFETY: the provider did not take it.
            unsafe { self.finish(context.cast()) };
        }
        accepted
    }

    #[inline]
    fn set_lent(&mut self, operation: Operation, lent: bool) {
        if let Operation::Receive(id) | Operation::Send(id, _) = operation {
            self.buffers[id.0].lent = lent;
        }
    }

    /// # Safety
    /// `context` came from `start`, and the provider is done with it.
    #[inline]
    unsafe fn finish(&mut self, context: *mut c_void) -> Operation {
        // SAFETY: by the contract.
        let context = unsafe { &mut *context.cast::<Context>() };
        context.registration = None;
        self.idle_contexts.push(context.index);
        self.set_lent(context.operation, false);
        context.operation
    }

    #[inline]
    fn lend(&mut self, id: BufferId) -> (*mut c_void, *mut c_void) {
        (self.bytes(id).as_mut_ptr().cast(), Registration::descriptor(&self.buffers[id.0].registration))
    }

    #[inline]
    pub fn receive(&mut self, id: BufferId) -> Result<bool> {
        let ((bytes, descriptor), endpoint, len) = (self.lend(id), self.objects.receive, self.packet);
        // SAFETY: the buffer is the provider's until the completion.
        let start = |context| unsafe { call!(endpoint, msg.recv(bytes, len, descriptor, FI_ADDR_UNSPEC, context)) };
        self.start("fi_recv", Operation::Receive(id), None, start)
    }

    #[inline]
    pub fn send(&mut self, id: BufferId, len: usize, to: Destination, link: LinkId) -> Result<bool> {
        let ((bytes, descriptor), endpoint, len) = (self.lend(id), self.objects.transmit, len.min(self.packet));
        // SAFETY: the buffer is the provider's until the completion.
        let start = |context| unsafe { call!(endpoint, msg.send(bytes, len, descriptor, to.0, context)) };
        self.start("fi_send", Operation::Send(id, link), None, start)
    }

    /// Sends without a completion. The buffer is free again at once.
    #[inline]
    pub fn inject(&mut self, id: BufferId, len: usize, to: Destination) -> Result<bool> {
        let bytes = self.bytes(id)[..len].as_ptr();
        // SAFETY: the provider copies the bytes.
        self.accepted("fi_inject", unsafe { call!(self.objects.transmit, msg.inject(bytes.cast(), len, to.0)) })
    }

    /// The key's words are the provider's key, the address to read from, and our own number for the exposure.
    pub fn expose(&mut self, region: Region) -> Result<Key> {
        let registration = self.register(region.as_ptr(), region.len(), FI_REMOTE_READ)?;
        let base = if self.demands & FI_MR_VIRT_ADDR != 0 { region.as_ptr() as u64 } else { 0 };
        Ok(Key([registration.get().key, base, self.exposed.insert(registration) as u64, 0]))
    }

    pub fn conceal(&mut self, key: Key) {
        self.exposed.try_remove(key.0[2] as usize);
    }

    pub fn read(&mut self, from: (Destination, Key, usize), into: Region, operation: Operation) -> Result<bool> {
        let (Destination(peer), Key([key, base, ..]), offset) = from;
        let (bytes, len, address) = (into.as_ptr(), into.len(), base.wrapping_add(offset as u64));
        let registration = self.register_local(bytes, len, FI_READ)?;
        let (descriptor, endpoint) = (Registration::descriptor(&registration), self.objects.transmit);
        // SAFETY: the region is lent until the completion.
        let start =
            |context| unsafe { call!(endpoint, rma.read(bytes.cast(), len, descriptor, peer, address, key, context)) };
        self.start("fi_read", operation, registration, start)
    }

    /// Drives the provider, and passes on what is complete.
    #[inline]
    pub fn poll(&mut self, mut found: impl FnMut(Completion)) -> Result<()> {
        let (mut entries, queue) = ([MaybeUninit::<fi_cq_data_entry>::uninit(); 16], self.objects.completions);
        // SAFETY: the queue is open, and gives back each context once. Zeros ask for no data about an error.
        unsafe {
            let count = call!(queue, ops.read(entries.as_mut_ptr().cast(), entries.len()));
            if count == -FI_EAVAIL as isize {
                // Later releases append fields, and fill them for callers that asked for those releases.
                let mut error: [fi_cq_err_entry; 2] = std::mem::zeroed();
                if self.accepted("fi_cq_readerr", call!(queue, ops.readerr(error.as_mut_ptr(), 0)))? {
                    // An injected send has no context. Its link finds out when the next send fails or stalls.
                    if self.contexts.iter().any(|context| context.as_ptr().cast() == error[0].op_context) {
                        found(Completion {
                            operation: self.finish(error[0].op_context),
                            result: Err(error[0].err.abs()),
                        });
                    }
                }
            } else if self.accepted("fi_cq_read", count)? {
                for entry in entries[..count as usize].iter().map(|entry| entry.assume_init_ref()) {
                    if !entry.op_context.is_null() {
                        found(Completion { operation: self.finish(entry.op_context), result: Ok(entry.len) });
                    }
                }
            }
        }
        Ok(())
    }

    /// Closes the endpoint, the registrations, and then all else. No other call may follow.
    pub fn close(&mut self) -> Result<()> {
        // Registrations that are bound to the endpoint must go before it, and others are in use until it has gone.
        let closed = if self.demands & FI_MR_ENDPOINT == 0 { self.objects.close_endpoint() } else { Ok(()) };
        self.exposed.clear();
        self.buffers.iter_mut().for_each(|buffer| buffer.registration = None);
        for context in &self.contexts {
            // SAFETY: the provider never touches this field.
            unsafe { (*context.as_ptr()).registration = None };
        }
        closed.and(self.objects.close_from(0))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // The core has called `close` and reported its error, unless the open failed with an error of its own.
        let _ = self.close();
        for context in &self.contexts {
            // SAFETY: it came from a box, and the provider is gone.
            drop(unsafe { Box::from_raw(context.as_ptr()) });
        }
    }
}
