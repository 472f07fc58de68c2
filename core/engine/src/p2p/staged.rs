//! Messages in the library's own memory.

use std::rc::Rc;

use weft_runtime::{Buffer, Claim, Header, Mode, Runtime, Transfer};

use crate::{Class, Error, Result};

pub(crate) struct Staged(Vec<u8>);

/// The transfer is declared first, so it ends before the bytes are freed.
pub(crate) struct StagedSend {
    transfer: Transfer,
    _bytes: Vec<u8>,
}

impl From<Vec<u8>> for Staged {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl Staged {
    pub fn copy_of(data: &Buffer) -> Result<Self> {
        let (mut bytes, len) = (Vec::new(), data.len());
        let refuse = |_| Error::new(Class::NoMem, format_args!("there is no memory for a copy of {len} bytes"));
        bytes.try_reserve_exact(len).map_err(refuse)?;
        match data.region() {
            Some(region) => region.with_bytes(|data| bytes.extend_from_slice(data)),
            None => {
                bytes.resize(len, 0);
                data.pack(0, &mut bytes);
            }
        }
        Ok(Self(bytes))
    }

    pub fn send(mut self, runtime: &Rc<Runtime>, header: &Header, mode: Mode) -> StagedSend {
        // SAFETY: the result owns the bytes, and dropping it ends the transfer first.
        let data = unsafe { Buffer::contiguous(self.0.as_mut_ptr(), self.0.len()) };
        StagedSend { transfer: runtime.send(header, mode, &data), _bytes: self.0 }
    }

    pub fn receive(mut self, runtime: &Rc<Runtime>, claim: Claim) -> Vec<u8> {
        // SAFETY: the transfer ends before this function does.
        let into = unsafe { Buffer::contiguous(self.0.as_mut_ptr(), self.0.len()) };
        runtime.receive_claimed(claim, &into).wait();
        self.0
    }
}

impl StagedSend {
    pub fn transfer(&self) -> &Transfer {
        &self.transfer
    }

    pub async fn finish(mut self) {
        (&mut self.transfer).await;
    }
}
