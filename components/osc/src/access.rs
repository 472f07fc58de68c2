//! Put, get and the accumulates: the checks that they share, and their form on mapped memory.

use weft_datatype::Type;
use weft_plugin_api::{Buffer, Region};

use crate::cells::{self, Cells, Update};
use crate::memory::{bounds, elements};
use crate::window::{Way, Window};
use crate::{Cause, Error, Result};

/// The largest type that can be compared and swapped.
pub(crate) const WIDEST_SWAP: usize = 16;

/// The target's side of an access. `rank` is one of the window's.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub rank: u32,
    pub displacement: usize,
    pub count: usize,
    pub datatype: &'a Type,
}

impl Window {
    /// The target's memory if it is mapped, once the epoch lets the access through.
    #[inline(always)]
    fn enter(&self, rank: u32) -> Result<Option<Region>> {
        let way = match self.target(rank).way.get() {
            Way::Closed => self.open(rank)?,
            way => way,
        };
        Ok(if let Way::Direct(region) = way { Some(region) } else { None })
    }

    #[inline(always)]
    fn mapped(&self, window: Region, at: &Location) -> Result<Buffer> {
        let offset = at.displacement.checked_mul(self.target(at.rank).unit);
        offset.and_then(|offset| elements(window, offset, at.count, at.datatype)).ok_or_else(|| self.out_of_range(*at))
    }

    /// The location's offset in bytes, if the target's memory holds it.
    pub(crate) fn checked_offset(&self, at: &Location) -> Result<usize> {
        let target = self.target(at.rank);
        let fits =
            |&offset: &usize| bounds(offset, at.count, at.datatype).is_some_and(|bytes| bytes.end <= target.size);
        at.displacement.checked_mul(target.unit).filter(fits).ok_or_else(|| self.out_of_range(*at))
    }

    #[cold]
    fn out_of_range(&self, at: Location) -> Error {
        let Location { rank, displacement, count, datatype } = at;
        let (unit, size) = (self.target(rank).unit, self.target(rank).size);
        let offset = displacement as i128 * unit as i128;
        let reach = match datatype.span(count) {
            Ok(span) => format!("bytes {} to {}", offset + span.start as i128, offset + span.end as i128 - 1),
            Err(_) => "more bytes than there are addresses".into(),
        };
        let has = if size == usize::MAX { "only what it attached".into() } else { format!("{size} bytes") };
        let access = format!("{count} element(s) at displacement {displacement}, in units of {unit} byte(s)");
        Error::new(Cause::Range, format_args!("{access}, reach {reach}, but rank {rank} exposes {has}"))
    }

    /// `origin` is no longer than the location's data, and may be reused at once.
    #[inline(always)]
    pub fn put(&self, origin: &Buffer, at: &Location) -> Result {
        match self.enter(at.rank)? {
            _ if origin.is_empty() => {}
            Some(window) => {
                cells::copy(origin, &self.mapped(window, at)?);
                self.osc.wrote.set(true);
            }
            None => self.send_put(origin, at)?,
        }
        Ok(())
    }

    /// `len` is the length of the location's data, which `result` can hold.
    #[inline(always)]
    pub fn get(&self, result: &Buffer, at: &Location, len: usize) -> Result {
        match self.enter(at.rank)? {
            _ if len == 0 => {}
            Some(window) => {
                self.osc.before_load();
                cells::copy(&self.mapped(window, at)?, result);
            }
            None => self.send_get(result, at, len)?,
        }
        Ok(())
    }

    /// Updates the first `len` bytes of the location's data. The input may be reused at once.
    #[inline(always)]
    pub fn accumulate(&self, update: &Update, at: &Location, len: usize) -> Result {
        match self.enter(at.rank)? {
            _ if len == 0 => {}
            Some(window) => {
                cells::accumulate(self.control(at.rank)?, &self.mapped(window, at)?, update, len);
                self.osc.wrote.set(true);
            }
            None => self.send_accumulate(update, at, len)?,
        }
        Ok(())
    }

    /// The location and all three buffers hold one element of an integer, logical or byte type.
    #[inline]
    pub fn compare_and_swap(&self, new: &Buffer, expected: &Buffer, result: &Buffer, at: &Location) -> Result {
        // Programs often let the result overwrite the expected value.
        let (len, mut operands, mut old) = (new.len(), [0; 2 * WIDEST_SWAP], [0; WIDEST_SWAP]);
        expected.pack(0, &mut operands[..len]);
        new.pack(0, &mut operands[len..2 * len]);
        let Some(window) = self.enter(at.rank)? else {
            return self.send_compare_and_swap(&operands[..2 * len], result, at);
        };
        let cells = Cells { control: self.control(at.rank)?, buffer: &self.mapped(window, at)?, position: 0 };
        cells.compare_and_swap(&operands[..len], &operands[len..2 * len], &mut old[..len]);
        result.unpack(0, &old[..len]);
        self.osc.wrote.set(true);
        Ok(())
    }
}
