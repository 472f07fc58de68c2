//! The user's data in `external32`, a part at a time. Parts begin and end between basic elements.

use std::ops::{ControlFlow, Range};

use weft_datatype::Basic;

use crate::Data;

const STAGE: usize = 8192;

/// Visits the whole basic elements that fit in `room` external bytes, from the native packed offset `position` on.
/// Each visit gets their type, their native offset, room for their native bytes, and their external range.
fn each(data: &Data, position: usize, room: usize, mut visit: impl FnMut(Basic, usize, &mut [u8], Range<usize>)) {
    let (mut stage, mut native, mut external) = ([0; STAGE], position, 0);
    let _ = data.map().signature(position..data.bytes(), &mut |basic, mut count| {
        while count > 0 {
            let now = count.min(STAGE / basic.size()).min((room - external) / basic.external_size());
            if now == 0 {
                return ControlFlow::Break(());
            }
            let end = external + now * basic.external_size();
            visit(basic, native, &mut stage[..now * basic.size()], external..end);
            (count, native, external) = (count - now, native + now * basic.size(), end);
        }
        ControlFlow::Continue(())
    });
}

pub(crate) fn encode(data: &Data, position: usize, out: &mut [u8]) {
    let buffer = data.buffer();
    each(data, position, out.len(), |basic, position, stage, range| {
        buffer.pack(position, stage);
        basic.to_external32(stage, &mut out[range]);
    });
}

pub(crate) fn decode(bytes: &[u8], data: &Data, position: usize) {
    let buffer = data.buffer();
    each(data, position, bytes.len(), |basic, position, stage, range| {
        basic.read_external32(&bytes[range], stage);
        buffer.unpack(position, stage);
    });
}
