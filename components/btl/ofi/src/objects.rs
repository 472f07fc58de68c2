//! libfabric's objects, from the fabric to the endpoint: opened in order, and closed in reverse.

use std::ffi::{CString, c_int};
use std::ptr::{self, null_mut};

use libfabric_sys::*;
use weft_plugin_api::{Error, Result};

use crate::provider::Info;

/// Calls an entry of one of an object's tables, with the object as its first argument.
macro_rules! call {
    ($object:expr, $table:ident.$entry:ident($($argument:expr),*)) => {
        ((*(*$object).$table).$entry)($object.cast(), $($argument),*)
    };
}
pub(crate) use call;

pub struct Objects {
    pub info: Info,
    pub domain: *mut fid_domain,
    pub addresses: *mut fid_av,
    pub completions: *mut fid_cq,
    pub endpoint: *mut fid_ep,
    /// The endpoint itself, or the contexts of a scalable one.
    pub transmit: *mut fid_ep,
    pub receive: *mut fid_ep,
    /// In the order of opening.
    opened: Vec<*mut fid>,
    /// How many of these come before the endpoint.
    before_endpoint: usize,
}

impl Objects {
    /// `name` is for a provider whose addresses are strings.
    pub fn open(info: Info, scalable: bool, name: Option<String>) -> Result<Self> {
        let (domain, addresses, completions, endpoint) = (null_mut(), null_mut(), null_mut(), null_mut());
        let (transmit, receive, opened) = (endpoint, endpoint, Vec::new());
        let mut this =
            Self { info, domain, addresses, completions, endpoint, transmit, receive, opened, before_endpoint: 0 };
        let (library, info) = (this.info.library, this.info.as_ptr());
        // SAFETY: each call gets objects that were opened before it, and attributes for which zeros mean "default".
        unsafe {
            let fabric = this.add("fi_fabric", |new| (library.fi_fabric)((*info).fabric_attr, new, null_mut()))?;
            let domain = this.add("fi_domain", |new| call!(fabric, ops.domain(info, new, null_mut())))?;
            this.domain = domain;
            let mut table = fi_av_attr { r#type: FI_AV_TABLE, rx_ctx_bits: scalable.into(), ..std::mem::zeroed() };
            this.addresses = this.add("fi_av_open", |new| call!(domain, ops.av_open(&mut table, new, null_mut())))?;
            // A wait object would cost some providers a system call for each completion.
            let mut queue = fi_cq_attr { format: FI_CQ_FORMAT_DATA, wait_obj: FI_WAIT_NONE, ..std::mem::zeroed() };
            this.completions = this.add("fi_cq_open", |new| call!(domain, ops.cq_open(&mut queue, new, null_mut())))?;
        }
        this.before_endpoint = this.opened.len();
        this.open_endpoint(scalable, name)?;
        Ok(this)
    }

    fn open_endpoint(&mut self, scalable: bool, name: Option<String>) -> Result<()> {
        let (domain, info) = (self.domain, self.info.as_ptr());
        // SAFETY: each call gets objects that were opened before it.
        unsafe {
            let open = if scalable { (*(*domain).ops).scalable_ep } else { (*(*domain).ops).endpoint };
            ((*(*info).ep_attr).tx_ctx_cnt, (*(*info).ep_attr).rx_ctx_cnt) = (1, 1);
            let endpoint = self.add("fi_endpoint", |new| open(domain, info, new, null_mut()))?;
            (self.endpoint, self.transmit, self.receive) = (endpoint, endpoint, endpoint);
            if let Some(name) = name.filter(|_| (*info).addr_format == FI_ADDR_STR) {
                let name = CString::new(name).map_err(Error::new)?;
                let status = call!(endpoint, cm.setname(name.as_ptr().cast_mut().cast(), name.count_bytes() + 1));
                self.info.check("fi_setname", status as isize)?;
            }
            self.bind(endpoint, self.addresses, 0)?;
            if scalable {
                self.transmit =
                    self.add("fi_tx_context", |new| call!(endpoint, ops.tx_ctx(0, (*info).tx_attr, new, null_mut())))?;
                self.receive =
                    self.add("fi_rx_context", |new| call!(endpoint, ops.rx_ctx(0, (*info).rx_attr, new, null_mut())))?;
                self.bind(self.transmit, self.completions, FI_SEND)?;
                self.bind(self.receive, self.completions, FI_RECV)?;
                self.enable(self.transmit)?;
                self.enable(self.receive)?;
            } else {
                self.bind(endpoint, self.completions, FI_SEND | FI_RECV)?;
            }
            self.enable(endpoint)
        }
    }

    fn add<T>(&mut self, call: &str, open: impl FnOnce(*mut *mut T) -> c_int) -> Result<*mut T> {
        let mut object = null_mut();
        self.info.check(call, open(&mut object) as isize)?;
        self.opened.push(object.cast());
        Ok(object)
    }

    /// # Safety
    /// Both are open objects.
    pub unsafe fn bind<A, B>(&self, object: *mut A, to: *mut B, flags: u64) -> Result<()> {
        // SAFETY: every object starts with a `fid`.
        self.info.check("fi_bind", unsafe { call!(object.cast::<fid>(), ops.bind(to.cast(), flags)) } as isize)
    }

    /// # Safety
    /// It is an open object.
    pub unsafe fn enable<T>(&self, object: *mut T) -> Result<()> {
        // SAFETY: every object starts with a `fid`.
        let status = unsafe { call!(object.cast::<fid>(), ops.control(FI_ENABLE, ptr::null_mut())) };
        self.info.check("fi_enable", status as isize)
    }

    pub fn name(&self) -> Result<Vec<u8>> {
        let (mut name, mut len) = (vec![0; 512], 512);
        // SAFETY: the endpoint is open, and stores at most `len` bytes.
        let status = unsafe { call!(self.endpoint, cm.getname(name.as_mut_ptr().cast(), &mut len)) };
        self.info.check("fi_getname", status as isize)?;
        name.truncate(len);
        Ok(name)
    }

    /// After this, the provider touches no buffer any more.
    pub fn close_endpoint(&mut self) -> Result<()> {
        self.close_from(self.before_endpoint)
    }

    /// Closes the objects from the `first` opened on. One failure does not stop the rest.
    pub fn close_from(&mut self, first: usize) -> Result<()> {
        let mut result = Ok(());
        for object in self.opened.split_off(first.min(self.opened.len())).into_iter().rev() {
            // SAFETY: it is open, and what depends on it was opened later.
            result = result.and(self.info.check("fi_close", unsafe { call!(object, ops.close()) } as isize));
        }
        result
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Only a failed open leaves anything, and that has its own error to report.
        let _ = self.close_from(0);
    }
}
