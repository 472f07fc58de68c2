//! How a long message is cut into frames, and how many of them go at a time.

use std::ops::Range;

use weft_plugin_api::btl::Limits;
use weft_plugin_api::links::Links;
use weft_plugin_api::{Buffer, Peer};

use crate::peer::Sink;
use crate::wire::kind;

const LINE: usize = 64;

#[inline(always)]
pub fn pack(shares_memory: bool, data: &Buffer, position: usize, frame: &mut [u8]) {
    if shares_memory { data.pack_for_peer(position, frame) } else { data.pack(position, frame) }
}

/// The length of the fragment at `position` of a stream of `end` bytes, which leaves `spare` bytes of its frame free.
///
/// The first are short, so that the receiver starts early. The later ones are longer, since those cost less for each byte.
pub fn fragment_at(limits: &Limits, data: &Buffer, position: usize, end: usize, spare: usize) -> usize {
    const MOST_GROWTH: usize = 3;
    let (unit, room) = (limits.fragment, limits.max_frame - spare);
    let wanted = unit * position.div_ceil(unit).clamp(1, MOST_GROWTH);
    // No stream ends in a scrap.
    if end - position <= (wanted + unit / 2).min(room) {
        return end - position;
    }
    line_end(data, position, wanted.min(room))
}

/// Shortens `len` bytes at `position` to end on a cache line of the user's memory, so that the later copies are aligned.
pub fn line_end(data: &Buffer, position: usize, len: usize) -> usize {
    let excess = data.region().map_or(0, |region| (region.as_ptr() as usize + position + len) % LINE);
    if excess < len { len - excess } else { len }
}

/// How far a stream of `len` bytes may get for now. Two long ones that cross in shared memory keep abreast, so that each
/// rank writes where it has just read. The one that is behind can always go on.
pub fn reach(limits: &Limits, len: usize, incoming: Sink) -> usize {
    const FRAGMENTS_AHEAD: usize = 7;
    match incoming {
        Sink::Receive { position, .. } if limits.shares_memory && len > limits.eager_limit => {
            position + FRAGMENTS_AHEAD * limits.fragment
        }
        _ => len,
    }
}

/// Sends `bytes` while there is room and until `reach` is passed, and gives the position after them.
pub fn stream(
    links: &mut Links,
    to: Peer,
    limits: &Limits,
    data: &Buffer,
    mut bytes: Range<usize>,
    reach: usize,
) -> usize {
    while bytes.start < bytes.end.min(reach) {
        let len = fragment_at(limits, data, bytes.start, bytes.end, 0);
        if !links.send(to, kind::DATA, len, |frame| pack(limits.shares_memory, data, bytes.start, frame)) {
            break;
        }
        bytes.start += len;
    }
    bytes.start
}
