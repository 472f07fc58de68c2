//! Flags, enumerations and error numbers.

use std::ffi::c_int;

macro_rules! c_constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        pub(crate) const VALUES: &[(&str, u64)] = &[$((stringify!($name), $name as u64),)*];
    };
}

c_constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RMA: u64 = 1 << 2;
    FI_READ: u64 = 1 << 8;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_REMOTE_READ: u64 = 1 << 12;
    FI_REMOTE_COMM: u64 = 1 << 52;
    FI_NAMED_RX_CTX: u64 = 1 << 58;
    FI_CONTEXT2: u64 = 1 << 52;
    FI_CONTEXT: u64 = 1 << 59;
    FI_ORDER_SAS: u64 = 1 << 8;
    FI_ADDR_UNSPEC: u64 = u64::MAX;

    FI_ADDR_STR: u32 = 9;
    FI_MR_LOCAL: c_int = 1 << 2;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;
    FI_EP_RDM: c_int = 3;
    FI_AV_TABLE: c_int = 2;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_RM_ENABLED: c_int = 2;
    FI_PROGRESS_MANUAL: c_int = 2;
    FI_CQ_FORMAT_DATA: c_int = 3;
    FI_WAIT_NONE: c_int = 0;
    FI_ENABLE: c_int = 6;

    FI_EAGAIN: c_int = libc::EAGAIN;
    FI_ECANCELED: c_int = libc::ECANCELED;
    FI_ENODATA: c_int = libc::ENODATA;
    FI_EAVAIL: c_int = 259;
    FI_ETRUNC: c_int = 265;
}

/// The interface version that Weft asks for: the oldest with the ABI declared here.
pub const API_VERSION: u32 = 1 << 16 | 9;
