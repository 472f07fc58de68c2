//! The untyped buffers of `MPI_T`. The standard makes the caller give as much room as the variable's type and count
//! take, and that is all that is touched here.

use crate::{Address, Result};

fn pointer<T>(buffer: Address) -> Result<*mut T> {
    ensure!(buffer.0 != 0, ToolInvalid, "the buffer is null");
    Ok(buffer.0 as *mut T)
}

pub fn write(buffer: Address, bytes: &[u8]) -> Result {
    // SAFETY: the buffer holds the variable, as the module's comment says.
    unsafe { pointer::<u8>(buffer)?.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(())
}

pub fn read<const LEN: usize>(buffer: Address) -> Result<[u8; LEN]> {
    // SAFETY: as in `write`.
    Ok(unsafe { pointer::<[u8; LEN]>(buffer)?.read() })
}

/// Reads a C string, which must end within `room` bytes.
pub fn read_text(buffer: Address, room: usize) -> Result<String> {
    let start = pointer::<u8>(buffer)?;
    // SAFETY: as in `write`, and no byte after the string's end is read.
    let bytes: Vec<u8> = (0..room).map(|at| unsafe { start.add(at).read() }).take_while(|&byte| byte != 0).collect();
    ensure!(bytes.len() < room, ToolInvalid, "the text is longer than {} bytes", room - 1);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
