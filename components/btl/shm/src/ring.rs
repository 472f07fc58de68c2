//! A ring of frames in shared memory, with one reader and either one writer or many.
//!
//! Each frame takes one slot, a cache line whose first word says that it is there. A short frame lies in the same
//! line, so it crosses between cores in one transfer. A longer one lies in the ring's bulk bytes. The word holds the
//! slot's position, so nobody ever clears a slot.

use weft_plugin_api::{ProcessName, prefetch};

use crate::platform::{AtomicU64, Ordering, SLOTS, word_at};

pub const LINE: usize = 64;
pub const SLOTS_SIZE: usize = SLOTS as usize * LINE;
pub const WORD: usize = size_of::<u64>();
/// The longest frame that lies in its slot.
pub const INLINE: usize = LINE - WORD;
/// The reader tells of short frames only this often, since a waiting writer takes the line away each time.
const RELEASE_EVERY: u32 = SLOTS.div_ceil(8);
/// The same for bulk bytes, as a part of the ring. With a frame and a skipped end of a quarter each, room is left.
const RELEASE_PART: u32 = 8;
/// A frame of this length may well be part of a stream.
pub const LONG_FRAME: usize = 8 << 10;
/// Long frames keep to this much of a ring while its reader keeps up.
const WARM: u32 = 64 << 10;
/// How many slots ahead a writer takes lines from the reader. That takes some of them back, as its processor reads ahead.
const WRITE_AHEAD: [u32; 2] = [4, 12];
/// How many lines of a frame's bulk bytes the reader asks for at once.
const FIRST_LINES: usize = 16;

/// How many slots and bulk bytes a ring has passed, modulo 2³².
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    slots: u32,
    bytes: u32,
}

impl Position {
    #[inline(always)]
    fn from_word(word: u64) -> Self {
        Self { slots: word as u32, bytes: (word >> 32) as u32 }
    }

    #[inline(always)]
    fn word(self) -> u64 {
        u64::from(self.slots) | u64::from(self.bytes) << 32
    }

    #[inline(always)]
    fn slots_on(self, slots: u32) -> Self {
        Self { slots: self.slots.wrapping_add(slots), ..self }
    }

    /// What the slot here holds in its word once its frame is there. Unlike the position, it does not start at zero.
    #[inline(always)]
    fn stamp(self) -> u32 {
        self.slots.wrapping_add(1)
    }
}

/// The words that go with a ring. Each has a pair of cache lines to itself, since processors fetch them together.
#[derive(Clone, Copy)]
enum Counter {
    /// What the reader has finished with.
    Released,
    /// In a shared ring, what writers have taken. In any other, the epoch of its writer.
    Writers,
    Baton,
}

pub const COUNTERS_SIZE: usize = 3 * 2 * LINE;

/// What a slot's first word says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    /// Up to 24 bits. From [`Mark::ELSEWHERE`] on, the ring holds no bytes for it.
    pub len: u32,
    pub label: u8,
}

impl Mark {
    /// With this bit, the bytes are at the start of the ring.
    const RESTART: u32 = 1 << 22;
    /// With this bit, the bytes are in a shuttle.
    pub const ELSEWHERE: u32 = 1 << 23;
    /// From here on there are none at all.
    pub const SIGNALS: u32 = 0xff_fff0;

    /// The stamp tells a frame from the one that lay in its place before.
    #[inline(always)]
    pub fn word(self, stamp: u32) -> u64 {
        u64::from(stamp) | u64::from(self.len << 8 | u32::from(self.label)) << 32
    }

    #[inline(always)]
    pub fn from_word(word: u64) -> Self {
        Self { len: (word >> 40) as u32, label: (word >> 32) as u8 }
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        if self.len < Self::ELSEWHERE { (self.len & !Self::RESTART) as usize } else { 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Ring {
    counters: *mut u8,
    slots: *mut u8,
    bulk: *mut u8,
    bulk_size: u32,
}

impl Ring {
    /// # Safety
    /// The pointers lead to aligned, zeroed shared memory of the right sizes, which outlives every copy of the ring.
    pub unsafe fn new(counters: *mut u8, slots: *mut u8, bulk: *mut u8, bulk_size: u32) -> Self {
        Self { counters, slots, bulk, bulk_size }
    }

    #[inline(always)]
    fn place_of(&self, counter: Counter) -> *mut u8 {
        self.counters.wrapping_add(counter as usize * 2 * LINE)
    }

    #[inline(always)]
    fn counter(&self, counter: Counter) -> &AtomicU64 {
        // SAFETY: by the contract of `new`.
        unsafe { word_at(self.place_of(counter)) }
    }

    pub fn baton_line(&self) -> *mut u8 {
        self.place_of(Counter::Baton)
    }

    /// Of a ring with one writer, who stores it before it tells the reader of the ring.
    pub fn epoch(&self) -> &AtomicU64 {
        self.counter(Counter::Writers)
    }

    #[inline(always)]
    fn slot(&self, position: Position) -> *mut u8 {
        self.slots.wrapping_add((position.slots % SLOTS) as usize * LINE)
    }

    #[inline(always)]
    fn word(&self, position: Position) -> &AtomicU64 {
        // SAFETY: the slot is inside the ring, and its first word is only ever used as this atomic.
        unsafe { word_at(self.slot(position)) }
    }

    /// In a shared ring, a slot ends with its writer's name.
    #[inline(always)]
    fn name(&self, position: Position) -> *mut ProcessName {
        self.slot(position).wrapping_add(LINE - size_of::<ProcessName>()).cast()
    }

    /// Where a frame at `position` lies, and the position after it.
    #[inline(always)]
    fn place<const SHARED: bool>(&self, position: Position, mark: Mark) -> (*mut u8, Position) {
        let (slots, len) = (position.slots.wrapping_add(1), mark.bytes());
        if len <= INLINE - if SHARED { size_of::<ProcessName>() } else { 0 } {
            return (self.slot(position).wrapping_add(WORD), Position { slots, ..position });
        }
        assert!(len <= self.bulk_size as usize / 2, "a frame is longer than the ring allows");
        let len = len.next_multiple_of(LINE) as u32;
        let offset = position.bytes & (self.bulk_size - 1);
        // A frame never wraps: it skips the ring's end instead.
        let restarts = offset + len > self.bulk_size || mark.len & Mark::RESTART != 0;
        let (offset, skipped) = if restarts { (0, self.bulk_size - offset) } else { (offset, 0) };
        (self.bulk.wrapping_add(offset as usize), Position { slots, bytes: position.bytes.wrapping_add(skipped + len) })
    }

    fn released(&self) -> Position {
        // Pairs with the store in `Reader::release`.
        Position::from_word(self.counter(Counter::Released).load(Ordering::Acquire))
    }
}

/// A frame that is reserved and not yet visible.
#[derive(Clone, Copy)]
pub struct Reservation {
    line: *mut u8,
    pub start: *mut u8,
    word: u64,
}

impl Reservation {
    #[inline(always)]
    pub fn new(line: *mut u8, start: *mut u8, word: u64) -> Self {
        Self { line, start, word }
    }

    /// # Safety
    /// Its ring is still mapped.
    #[inline(always)]
    pub unsafe fn commit(self) {
        // SAFETY: by this function's contract. Pairs with the loads in `Reader::peek` and `Baton::peek`.
        unsafe { word_at(self.line) }.store(self.word, Ordering::Release);
    }
}

pub struct Writer {
    ring: Ring,
    next: Position,
    /// The reader's position when it was last looked at.
    released: Position,
    /// How many more slots [`Self::reserve_short`] may take.
    allowance: u32,
    /// The bytes at which it last thought of a restart. Looking takes a line from the reader.
    looked_at: u32,
}

impl Writer {
    /// A ring of its own is drained when a writer takes it over.
    pub fn new(ring: Ring) -> Self {
        Self { ring, next: ring.released(), released: ring.released(), allowance: 0, looked_at: 0 }
    }

    pub fn ring(&self) -> Ring {
        self.ring
    }

    #[inline(always)]
    pub fn stamp(&self) -> u32 {
        self.next.stamp()
    }

    /// The line that the next frame will need.
    #[inline(always)]
    pub fn next_slot(&self) -> *const u8 {
        self.ring.slot(self.next)
    }

    #[inline(always)]
    fn fits(&mut self, end: Position) -> bool {
        let fits = |released: Position| {
            end.slots.wrapping_sub(released.slots) <= SLOTS
                && end.bytes.wrapping_sub(released.bytes) <= self.ring.bulk_size
        };
        fits(self.released) || {
            self.released = self.ring.released();
            fits(self.released)
        }
    }

    #[inline(always)]
    fn reservation(&self, at: Position, start: *mut u8, mark: Mark) -> Reservation {
        Reservation::new(self.ring.slot(at), start, mark.word(at.stamp()))
    }

    #[inline(always)]
    fn advance(&mut self, start: *mut u8, end: Position, mark: Mark) -> Reservation {
        for ahead in WRITE_AHEAD {
            prefetch::for_writing(self.ring.slot(end.slots_on(ahead)));
        }
        let at = std::mem::replace(&mut self.next, end);
        self.reservation(at, start, mark)
    }

    /// As [`Self::reserve`] for a frame that fits its slot, as long as what that found out lasts.
    #[inline(always)]
    pub fn reserve_short(&mut self, mark: Mark) -> Option<Reservation> {
        self.allowance = self.allowance.checked_sub(1)?;
        let (start, end) = self.ring.place::<false>(self.next, mark);
        Some(self.advance(start, end, mark))
    }

    /// Whether to go back to the start, which is still in the cache, of a ring that has been read to its end.
    #[inline(always)]
    fn should_restart(&mut self, len: usize) -> bool {
        let offset = self.next.bytes & (self.ring.bulk_size - 1);
        let is_due =
            len >= LONG_FRAME && offset >= WARM.max(len as u32) && self.next.bytes.wrapping_sub(self.looked_at) >= WARM;
        is_due && {
            (self.released, self.looked_at) = (self.ring.released(), self.next.bytes);
            self.released.bytes == self.next.bytes
        }
    }

    /// Reserves in a ring that has no other writer.
    #[inline(always)]
    pub fn reserve(&mut self, mut mark: Mark) -> Option<Reservation> {
        if self.should_restart(mark.bytes()) {
            mark.len |= Mark::RESTART;
        }
        let (start, end) = self.ring.place::<false>(self.next, mark);
        self.fits(end).then(|| {
            if end.bytes != self.next.bytes {
                take_bulk_lines(start, mark.bytes());
            }
            // The reader may be watching the slot, and the copy gives time to take it back.
            prefetch::for_writing(self.next_slot());
            self.allowance = (SLOTS - end.slots.wrapping_sub(self.released.slots)).min(RELEASE_EVERY);
            self.advance(start, end, mark)
        })
    }

    /// Reserves in a ring that has many writers.
    pub fn reserve_shared(&mut self, mark: Mark, me: ProcessName) -> Option<Reservation> {
        let ring = self.ring;
        let taken = ring.counter(Counter::Writers);
        loop {
            // Others may have gone round 2³² bytes since this writer looked, so its last look says nothing.
            self.released = ring.released();
            let at = Position::from_word(taken.load(Ordering::Relaxed));
            let (start, end) = ring.place::<true>(at, mark);
            if !self.fits(end) && taken.load(Ordering::Relaxed) == at.word() {
                return None;
            }
            if taken.compare_exchange_weak(at.word(), end.word(), Ordering::Relaxed, Ordering::Relaxed).is_ok() {
                // SAFETY: the slot is now this writer's.
                unsafe { ring.name(at).write(me) };
                return Some(self.reservation(at, start, mark));
            }
        }
    }
}

/// For the writer of a frame in the bulk bytes: asks for the lines that its stores would have to wait for.
#[inline(always)]
fn take_bulk_lines(start: *const u8, len: usize) {
    const FEW_LINES: usize = 16 * LINE;
    const FRAMES_AHEAD: usize = 4;
    if len <= FEW_LINES {
        // It is too late for this frame, but those that follow are likely to be as long.
        let later = start.wrapping_add(FRAMES_AHEAD * len.next_multiple_of(LINE));
        (0..len).step_by(LINE).for_each(|at| prefetch::for_writing(later.wrapping_add(at)));
    } else if !len.is_multiple_of(LINE) {
        // A long copy needs only a last line that it writes in part.
        prefetch::for_writing(start.wrapping_add(len - 1));
        prefetch::for_writing(start.wrapping_add(len - LINE / 2));
    }
}

/// Asks for the lines of a long frame that are read first: its start, and its end, where an envelope lies.
#[inline(always)]
pub fn prefetch_frame(start: *const u8, len: usize) {
    prefetch::for_reading(start.wrapping_add(len - 1));
    (0..len).step_by(LINE).take(FIRST_LINES).for_each(|at| prefetch::for_reading(start.wrapping_add(at)));
}

pub struct Reader {
    ring: Ring,
    next: Position,
    released: Position,
}

impl Reader {
    pub fn new(ring: Ring) -> Self {
        Self { ring, next: ring.released(), released: ring.released() }
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<Mark> {
        // Pairs with the store in `Reservation::commit`.
        let word = self.ring.word(self.next).load(Ordering::Acquire);
        (word as u32 == self.stamp()).then_some(Mark::from_word(word))
    }

    #[inline(always)]
    pub fn stamp(&self) -> u32 {
        self.next.stamp()
    }

    /// Asks for the next two slots, while a long frame is copied.
    #[inline(always)]
    pub fn look_at_next(&self) {
        for ahead in [0, 1] {
            prefetch::for_reading(self.ring.slot(self.next.slots_on(ahead)));
        }
    }

    /// Who wrote the frame that `peek` found in a shared ring.
    pub fn writer(&self) -> ProcessName {
        // SAFETY: the slot is inside the ring, and any bytes are a name.
        unsafe { self.ring.name(self.next).read() }
    }

    /// Passes the frame that `peek` found. Gives its bytes, which stay until the next release, and whether a release
    /// is due after them.
    #[inline(always)]
    pub fn take<const SHARED: bool>(&mut self, mark: Mark) -> (&[u8], bool) {
        let (start, end) = self.ring.place::<SHARED>(self.next, mark);
        if end.bytes != self.next.bytes {
            prefetch_frame(start, mark.bytes());
        }
        self.next = end;
        let due = end.bytes.wrapping_sub(self.released.bytes) >= self.ring.bulk_size / RELEASE_PART
            || end.slots.wrapping_sub(self.released.slots) >= RELEASE_EVERY;
        // SAFETY: `place` keeps it inside the ring, and writers leave it alone until it is released.
        (unsafe { std::slice::from_raw_parts(start, mark.bytes()) }, due)
    }

    /// For a reader that has run out of frames. Its writer can then go back to the start of the ring.
    #[inline(always)]
    pub fn release_long_frames(&mut self) {
        if self.next.bytes.wrapping_sub(self.released.bytes) >= LONG_FRAME as u32 {
            self.release();
        }
    }

    /// Gives every frame taken so far back to the writers.
    #[inline(always)]
    pub fn release(&mut self) {
        self.released = self.next;
        // Pairs with the load in `Ring::released`.
        self.ring.counter(Counter::Released).store(self.next.word(), Ordering::Release);
    }
}
