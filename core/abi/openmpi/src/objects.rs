//! Finds the predefined handle that an address stands for.
//!
//! The dynamic linker moves into the program the objects that it names, so their addresses are known only once this
//! library is loaded. They are looked up and never read, so that a garbage handle is an error and not a crash.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Room for an object, whose contents mean nothing.
#[repr(C, align(32))]
pub struct Object<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> Object<SIZE> {
    pub const BLANK: Self = Self([0; SIZE]);
}

/// No object is smaller, so neighbours get different slots.
const SMALLEST_OBJECT: usize = 256;
const HANDLE_BITS: u32 = 10;

/// An open-addressed table. A slot holds an address above the engine's handle, or zero.
static SLOTS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];

pub fn register(address: usize, handle: u32) {
    let mut slot = address / SMALLEST_OBJECT;
    while SLOTS[slot % SLOTS.len()].load(Relaxed) != 0 {
        slot += 1;
    }
    SLOTS[slot % SLOTS.len()].store((address as u64) << HANDLE_BITS | u64::from(handle), Relaxed);
}

/// The engine's handle, or 0, which names nothing.
#[inline]
pub fn decode(value: i64) -> i64 {
    // No program or library is mapped between 2 and 4 GiB, where the engine's own handles lie.
    if value >> 31 == 1 {
        return value;
    }
    let mut slot = value as usize / SMALLEST_OBJECT;
    loop {
        let entry = SLOTS[slot % SLOTS.len()].load(Relaxed);
        if entry >> HANDLE_BITS == value as u64 || entry == 0 {
            return (entry % (1 << HANDLE_BITS)) as i64;
        }
        slot += 1;
    }
}
