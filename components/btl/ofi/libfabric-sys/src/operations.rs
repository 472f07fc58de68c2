//! libfabric's objects and their tables of functions. Each table is declared up to the last entry that Weft calls.

use std::ffi::{c_int, c_void};

use crate::structures::*;

/// An entry that Weft never calls.
type Unused = *const c_void;
type Context = *mut c_void;
/// A function that makes a `Child` of a `Parent` from its attributes.
type Open<Parent, Attributes, Child> =
    unsafe extern "C" fn(*mut Parent, *mut Attributes, *mut *mut Child, Context) -> c_int;
type OpenContext<Attributes> =
    unsafe extern "C" fn(*mut fid_ep, c_int, *mut Attributes, *mut *mut fid_ep, Context) -> c_int;
/// Buffer, length, local descriptor, peer.
type Message = unsafe extern "C" fn(*mut fid_ep, *mut c_void, usize, *mut c_void, u64, Context) -> isize;
/// Buffer, length, local descriptor, peer, remote address, key.
type Remote = unsafe extern "C" fn(*mut fid_ep, *mut c_void, usize, *mut c_void, u64, u64, u64, Context) -> isize;
/// Buffer, length, access, offset, requested key, flags.
type Register =
    unsafe extern "C" fn(*mut fid, *const c_void, usize, u64, u64, u64, u64, *mut *mut fid_mr, Context) -> c_int;

c_structs! {
    fid {
        fclass: usize,
        context: Context,
        ops: *mut fi_ops,
    }
    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, *mut c_void) -> c_int,
    }
    fid_fabric {
        fid: fid,
        ops: *mut fi_ops_fabric,
    }
    fi_ops_fabric {
        size: usize,
        domain: Open<fid_fabric, fi_info, fid_domain>,
    }
    fid_domain {
        fid: fid,
        ops: *mut fi_ops_domain,
        mr: *mut fi_ops_mr,
    }
    fi_ops_domain {
        size: usize,
        av_open: Open<fid_domain, fi_av_attr, fid_av>,
        cq_open: Open<fid_domain, fi_cq_attr, fid_cq>,
        endpoint: Open<fid_domain, fi_info, fid_ep>,
        scalable_ep: Open<fid_domain, fi_info, fid_ep>,
    }
    fi_ops_mr {
        size: usize,
        reg: Register,
    }
    fid_mr {
        fid: fid,
        mem_desc: *mut c_void,
        key: u64,
    }
    fid_av {
        fid: fid,
        ops: *mut fi_ops_av,
    }
    fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const c_void, usize, *mut u64, u64, Context) -> c_int,
        insertsvc: Unused,
        insertsym: Unused,
        remove: unsafe extern "C" fn(*mut fid_av, *mut u64, usize, u64) -> c_int,
    }
    fid_cq {
        fid: fid,
        ops: *mut fi_ops_cq,
    }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut c_void, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }
    fid_ep {
        fid: fid,
        ops: *mut fi_ops_ep,
        cm: *mut fi_ops_cm,
        msg: *mut fi_ops_msg,
        rma: *mut fi_ops_rma,
    }
    fi_ops_ep {
        size: usize,
        cancel: Unused,
        getopt: Unused,
        setopt: Unused,
        tx_ctx: OpenContext<fi_tx_attr>,
        rx_ctx: OpenContext<fi_rx_attr>,
    }
    fi_ops_cm {
        size: usize,
        setname: unsafe extern "C" fn(*mut fid, *mut c_void, usize) -> c_int,
        getname: unsafe extern "C" fn(*mut fid, *mut c_void, *mut usize) -> c_int,
    }
    fi_ops_msg {
        size: usize,
        recv: Message,
        recvv: Unused,
        recvmsg: Unused,
        send: Message,
        sendv: Unused,
        sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const c_void, usize, u64) -> isize,
    }
    fi_ops_rma {
        size: usize,
        read: Remote,
    }
}
