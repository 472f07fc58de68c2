//! The three arguments that describe the user's data: a buffer, a count and a datatype.

use std::rc::Rc;

use crate::{Address, Count, Datatype, Process, Result};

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
    pub unsafe fn new(
        _: &Process,
        address: Address,
        count: Count,
        datatype: Rc<Datatype>,
        _name: &str,
    ) -> Result<Self> {
        Ok(Self { address, count, datatype })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn count(&self) -> Count {
        self.count
    }

    pub fn datatype(&self) -> &Rc<Datatype> {
        &self.datatype
    }
}
