//! The three arguments that describe the user's data: a buffer, a count and a datatype.

use std::rc::Rc;

use weft_datatype::Type;
use weft_plugin_api::Buffer;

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
    #[inline]
    pub unsafe fn new(_: &Process, address: Address, count: Count, datatype: Rc<Datatype>, name: &str) -> Result<Self> {
        if datatype.plain_size() == 0 || address.0 == 0 || count > i32::MAX as usize {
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

    #[inline]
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
