//! Reads and updates of window memory that this process can address: its own, or a peer's that it has mapped.

use weft_datatype::{Basic, Operation, Reduction};
use weft_plugin_api::{Buffer, Region};

use crate::control::Control;

/// An accumulate lets others in after this many elements.
const ELEMENTS_AT_ONCE: usize = 8192;

/// Copies as much of `from` as fits.
#[inline(always)]
pub fn copy(from: &Buffer, to: &Buffer) {
    match from.region() {
        Some(region) => region.with_bytes(|bytes| to.unpack(0, bytes)),
        None => to.copy_from(from),
    }
}

/// Lends `len` packed bytes from `position` on.
#[inline(always)]
fn read<R>(buffer: &Buffer, position: usize, len: usize, look: impl FnOnce(&[u8]) -> R) -> R {
    match buffer.region().and_then(|region| region.part(position, len)) {
        Some(part) => part.with_bytes(look),
        None => look(&packed(buffer, position, len)),
    }
}

#[inline(never)]
fn packed(buffer: &Buffer, position: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    buffer.pack(position, &mut bytes);
    bytes
}

/// The packed bytes of a window from `position` on, and the guard of their accumulates.
pub struct Cells<'a> {
    pub control: &'a Control,
    pub buffer: &'a Buffer,
    pub position: usize,
}

impl Cells<'_> {
    /// Shows `len` bytes to `old` and folds `input` into them, in one atomic step. An empty input changes nothing.
    #[inline(always)]
    pub fn fold(&self, reduction: Reduction, input: &[u8], len: usize, old: impl FnOnce(&[u8])) {
        self.control.atomically(|| {
            let update = |cells: &mut [u8]| {
                old(cells);
                if !input.is_empty() {
                    reduction.fold(input, cells);
                }
            };
            match self.buffer.region().and_then(|region| region.part(self.position, len)) {
                Some(part) => part.with_bytes_mut(update),
                None => {
                    let mut cells = packed(self.buffer, self.position, len);
                    update(&mut cells);
                    self.buffer.unpack(self.position, &cells[..input.len()]);
                }
            }
        });
    }

    /// Stores `new` if the bytes equal `expected`. The old ones go to `old`.
    #[inline]
    pub fn compare_and_swap(&self, expected: &[u8], new: &[u8], old: &mut [u8]) {
        self.control.atomically(|| {
            self.buffer.pack(self.position, old);
            if old == expected {
                self.buffer.unpack(self.position, new);
            }
        });
    }
}

/// Folds `input` into as many `cells` in one step, unless that would keep others waiting. The old bytes go to `result`.
#[inline(always)]
pub fn fold_at_once(control: &Control, cells: Region, fold: Fold, input: Region, result: Option<Region>) -> Option<()> {
    let update = |cells: &mut [u8]| {
        result.inspect(|&result| Buffer::from(result).unpack(0, cells));
        input.with_bytes(|input| fold.reduction.fold(input, cells));
    };
    (cells.len() <= ELEMENTS_AT_ONCE * fold.reduction.unit())
        .then(|| control.atomically(|| cells.with_bytes_mut(update)))
}

/// Folds all of `input` into `target`, whose first `len` old bytes go to `result`.
pub fn accumulate(control: &Control, target: &Buffer, update: &Update<'_>, len: usize) {
    let Update { input, result, fold: Fold { reduction, .. } } = *update;
    let mut position = 0;
    while position < len {
        let step = (len - position).min(ELEMENTS_AT_ONCE * reduction.unit());
        let keep = |old: &[u8]| result.map_or((), |result| result.unpack(position, old));
        let cells = Cells { control, buffer: target, position };
        read(input, position.min(input.len()), update.input_within(step), |input| {
            cells.fold(reduction, input, step, keep);
        });
        position += step;
    }
}

/// What an accumulate call does to its target.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    /// As long as the target's data, or empty for `MPI_NO_OP`.
    pub input: &'a Buffer,
    pub result: Option<&'a Buffer>,
    pub fold: Fold,
}

/// An operation on a predefined type, with its kernel.
#[derive(Clone, Copy)]
pub struct Fold {
    pub operation: Operation,
    pub basic: Basic,
    pub reduction: Reduction,
}

impl Update<'_> {
    /// How many bytes of input belong to `len` bytes of the target.
    #[inline(always)]
    pub(crate) fn input_within(&self, len: usize) -> usize {
        if self.input.is_empty() { 0 } else { len }
    }
}
