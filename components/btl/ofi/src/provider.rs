//! Loads libfabric and chooses a provider.

use std::ffi::{CStr, CString, c_char, c_int};
use std::{env, fs, ptr};

use libfabric_sys::*;
use weft_plugin_api::{Error, Result, Settings};

use crate::packet::{LONG_PACKET, USUAL_PACKET};

/// Where the kernel lists the devices for which libfabric beats plain TCP.
const DEVICE_CLASSES: [&str; 2] = ["/sys/class/infiniband", "/sys/class/cxi"];

/// What `ofi_rxm` sends at once. It has no other way to be told, and reads this when libfabric is first used.
const RXM_BUFFER: &str = "FI_OFI_RXM_BUFFER_SIZE";

/// A list of `fi_info` that libfabric allocated.
pub struct Info {
    pub library: Library,
    first: *mut fi_info,
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the list came from libfabric, or is null.
        unsafe { (self.library.fi_freeinfo)(self.first) }
    }
}

impl Info {
    fn copy_of(library: Library, original: *const fi_info) -> Result<Self> {
        // SAFETY: `original` is null, which asks for an empty one, or an entry of a live list.
        let first = unsafe { (library.fi_dupinfo)(original) };
        if first.is_null() { Err(Error::new("libfabric is out of memory")) } else { Ok(Self { library, first }) }
    }

    pub fn as_ptr(&self) -> *mut fi_info {
        self.first
    }

    /// What Weft needs, and which of a provider's demands it can meet.
    fn hints(library: Library, provider: Option<&str>, scalable: bool) -> Result<Self> {
        let name = provider.map(CString::new).transpose().map_err(Error::new)?;
        let hints = Self::copy_of(library, ptr::null())?;
        // SAFETY: a new `fi_info` has all of its attributes, and frees the name with `free`.
        unsafe {
            let info = &mut *hints.first;
            info.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ;
            info.caps |= if scalable { FI_NAMED_RX_CTX } else { 0 };
            info.mode = FI_CONTEXT | FI_CONTEXT2;
            (*info.ep_attr).r#type = FI_EP_RDM;
            let domain = &mut *info.domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.data_progress = FI_PROGRESS_MANUAL;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            (*info.fabric_attr).prov_name = name.map_or(ptr::null_mut(), |name| libc::strdup(name.as_ptr()));
        }
        Ok(hints)
    }

    /// What libfabric offers for these hints, the best first.
    fn offers(&self) -> Result<Vec<Self>> {
        let mut list = Self { library: self.library, first: ptr::null_mut() };
        // SAFETY: the hints are live, and the list is ours to free.
        let status =
            unsafe { (self.library.fi_getinfo)(API_VERSION, ptr::null(), ptr::null(), 0, self.first, &mut list.first) };
        if status != -FI_ENODATA {
            self.check("fi_getinfo", status as isize)?;
        }
        let present = |entry: *mut fi_info| (!entry.is_null()).then_some(entry);
        // SAFETY: each entry of the list is live.
        let entries = std::iter::successors(present(list.first), |&entry| present(unsafe { (*entry).next }));
        entries.map(|entry| Self::copy_of(self.library, entry)).collect()
    }

    /// With its layers: "verbs;ofi_rxm".
    pub fn provider(&self) -> String {
        // SAFETY: an offer has all of its attributes.
        unsafe { text((*(*self.first).fabric_attr).prov_name) }
    }

    /// The longest packet that is worth sending.
    pub fn packet(&self) -> usize {
        let rxm_takes_long = || env::var(RXM_BUFFER).is_ok_and(|size| size.parse() == Ok(LONG_PACKET));
        match &*self.provider() {
            "tcp" => LONG_PACKET,
            "tcp;ofi_rxm" if rxm_takes_long() => LONG_PACKET,
            _ => USUAL_PACKET,
        }
    }

    pub fn domain(&self) -> String {
        // SAFETY: an offer has all of its attributes.
        unsafe { text((*(*self.first).domain_attr).name) }
    }

    pub fn explain(&self, error: c_int) -> String {
        // SAFETY: any number gives a static string.
        unsafe { text((self.library.fi_strerror)(error)) }
    }

    /// Turns the negative result of `call` into an error.
    pub fn check(&self, call: &str, status: isize) -> Result<()> {
        if status < 0 { Err(Error::new(format_args!("{call}: {}", self.explain(-status as c_int)))) } else { Ok(()) }
    }
}

/// # Safety
/// `string` is null or ends in a nul.
unsafe fn text(string: *const c_char) -> String {
    // SAFETY: by the contract.
    if string.is_null() { String::new() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy().into() }
}

/// The offer that the settings ask for.
pub fn choose(settings: &Settings, asked: bool) -> Result<Info> {
    let (include, mut exclude) = (settings.list("provider_include"), settings.list("provider_exclude"));
    let has_device = DEVICE_CLASSES.iter().any(|class| fs::read_dir(class).is_ok_and(|mut all| all.next().is_some()));
    if !asked && include.is_empty() {
        // Loading libfabric takes longer than the rest of a job's start, and its tcp is slower than the tcp btl.
        if !has_device {
            return Err(Error::new("this host has no RDMA device"));
        }
        exclude.push("tcp");
    }
    // Over a device, each connection would register many such buffers.
    let is_over_tcp = !has_device || include.first().is_some_and(|first| first.starts_with("tcp"));
    if is_over_tcp && env::var_os(RXM_BUFFER).is_none() {
        // SAFETY: not against a thread of the program that reads the environment just now, as with any MPI's start.
        unsafe { env::set_var(RXM_BUFFER, LONG_PACKET.to_string()) };
    }
    let _handlers = SavedHandlers::new();
    let file = settings.text("library");
    // SAFETY: the user's settings say that this file is libfabric.
    let library = unsafe { Library::load(file) }.map_err(|cause| {
        Error::new(format_args!(
            "libfabric cannot be loaded: {cause}\n  install it (libfabric1 on Debian, Ubuntu and conda-forge, \
             libfabric on Red Hat), or set btl_ofi_library to its path"
        ))
    })?;
    let (scalable, domain) = (settings.text("endpoint") == "scalable", settings.text("domain"));
    let suits = |offer: &Info| {
        let provider = offer.provider();
        let excluded = |layer: &str| exclude.iter().any(|name| name.eq_ignore_ascii_case(layer));
        (!include.is_empty() || !provider.split(';').any(excluded)) && (domain.is_empty() || offer.domain() == domain)
    };
    for name in include.iter().copied().map(Some).chain(include.is_empty().then_some(None)) {
        if let Some(offer) = Info::hints(library, name, scalable)?.offers()?.into_iter().find(suits) {
            // SAFETY: the function has no preconditions.
            let version = unsafe { (library.fi_version)() };
            let (major, minor) = (version >> 16, version & 0xffff);
            tracing::info!("libfabric {major}.{minor}, provider {}, domain {}", offer.provider(), offer.domain());
            return Ok(offer);
        }
    }
    let offers = Info::hints(library, None, scalable)?.offers()?;
    let mut available: Vec<_> =
        offers.iter().map(|offer| format!("{} ({})", offer.provider(), offer.domain())).collect();
    available.sort();
    available.dedup();
    Err(Error::new(format_args!(
        "no provider suits btl_ofi_provider_include={:?}, btl_ofi_domain={domain:?} and btl_ofi_endpoint={}\n  \
         available: {}",
        include.join(","),
        settings.text("endpoint"),
        if available.is_empty() { "none".into() } else { available.join(", ") }
    )))
}

/// Puts the program's signal handlers back, since the libraries of some providers replace them as they load.
struct SavedHandlers([(c_int, libc::sigaction); 6]);

impl SavedHandlers {
    fn new() -> Self {
        Self([libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGINT, libc::SIGTERM].map(|signal| {
            // SAFETY: zeros are a valid `sigaction`, and the call only stores one.
            unsafe {
                let mut action = std::mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                (signal, action)
            }
        }))
    }
}

impl Drop for SavedHandlers {
    fn drop(&mut self) {
        for (signal, action) in &self.0 {
            // SAFETY: this very action was in place before.
            unsafe { libc::sigaction(*signal, action, ptr::null_mut()) };
        }
    }
}
