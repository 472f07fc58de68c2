//! The three arguments that describe the user's data: a buffer, a count and a datatype.

use std::rc::Rc;

use weft_datatype::Type;
use weft_plugin_api::{Buffer, Region};

use crate::{Address, Count, Datatype, Process, Result};

/// No program has data this close to address 0, so it is a null buffer and not `MPI_BOTTOM` with absolute addresses.
const NULL_PAGE: isize = 4096;

#[derive(Clone)]
pub struct Data {
    address: Address,
    count: Count,
    datatype: Rc<Datatype>,
}

impl Data {
    /// Checks the buffer argument `name`.
    ///
    /// # Safety
    /// The memory must stay valid, as MPI requires of its user, until every operation on it has completed.
    #[inline(always)]
    pub unsafe fn new(_: &Process, address: Address, count: Count, datatype: Rc<Datatype>, name: &str) -> Result<Self> {
        if datatype.plain_len(count).is_none() || address.0 == 0 {
            check(address, count, &datatype, name)?;
        }
        Ok(Self { address, count, datatype })
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.address
    }

    #[inline]
    pub fn count(&self) -> Count {
        self.count
    }

    #[inline]
    pub fn datatype(&self) -> &Rc<Datatype> {
        &self.datatype
    }

    #[inline]
    pub fn map(&self) -> &Type {
        self.datatype.map()
    }

    /// The size when packed.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.count * self.map().size()
    }

    #[inline(always)]
    pub fn buffer(&self) -> Buffer {
        let base = self.address.0 as *mut u8;
        // SAFETY: `new`'s caller vouched for this memory.
        unsafe {
            match self.datatype.plain_size() {
                0 => self.map().buffer(base, self.count),
                size => Buffer::contiguous(base, size * self.count),
            }
        }
    }
}

/// Data that is one run of bytes, as a shortcut takes it.
#[derive(Clone, Copy)]
pub struct PlainData<'a> {
    pub(crate) bytes: Region,
    pub(crate) datatype: &'a Datatype,
}

impl<'a> PlainData<'a> {
    /// # Safety
    /// As for [`Data::new`].
    #[inline(always)]
    pub unsafe fn new(address: Address, count: Count, datatype: &'a Datatype) -> Option<Self> {
        // SAFETY: by this function's contract.
        Some(Self { bytes: unsafe { Region::new(address.0 as *mut u8, datatype.plain_len(count)?) }, datatype })
    }
}

#[inline(never)]
fn check(address: Address, count: Count, datatype: &Datatype, name: &str) -> Result {
    datatype.check_committed(name)?;
    let Ok(span) = datatype.map().span(count) else {
        fail!(Count, "{count} elements of the datatype of {name} do not fit in 63 bits");
    };
    let is_null = address.0 == 0 && !span.is_empty() && span.start < NULL_PAGE;
    ensure!(!is_null, Buffer, "{name} is null, but is to hold {count} elements");
    Ok(())
}
