//! Making a window: each rank prepares its part, and one allgather tells the others where it is.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use weft_plugin_api::btl::Key;
use weft_plugin_api::{Peer, Region, SharedPlace};
use weft_runtime::{Block, Members};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::exposure::Exposure;
use crate::memory::{Memory, Placed, nothing};
use crate::outbox::Address;
use crate::server::Registration;
use crate::single_copy::{Exposed, Opening};
use crate::window::{Claim, Epoch, Reach, Target, Way, Window};
use crate::{Cause, Error, Osc, Result};

/// The least alignment of the heap's blocks, and of the parts of a shared window that need not be contiguous.
const LINE_PAIR: usize = 128;

/// Where a window's memory comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Given(Region),
    Allocated {
        len: usize,
        alignment: usize,
    },
    /// One block for all ranks, so that their parts follow each other everywhere.
    Shared {
        len: usize,
        alignment: usize,
        contiguous: bool,
    },
    Dynamic,
}

/// One rank's arguments to the making of a window.
pub struct Plan<'a> {
    pub members: &'a Members,
    pub rank: u32,
    pub source: Source,
    pub unit: usize,
}

/// What each rank tells the others.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Card {
    window: u32,
    failed: u8,
    /// `memory` says where the memory lies in the sender's heap.
    in_heap: u8,
    /// The sender shares memory with every rank.
    near_all: u8,
    /// `key` opens the memory, and `memory` says where the sender shows that it is waiting.
    exposed: u8,
    unit: u64,
    size: u64,
    control: [u64; 2],
    memory: [u64; 2],
    key: [u64; 4],
}

/// What a rank asks of a shared window.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Share {
    len: u64,
    alignment: u32,
    contiguous: u32,
}

/// A rank's part, before it has heard from the others.
struct Part {
    registration: Registration,
    allocation: Option<Block>,
    exposed: Option<Exposed>,
    /// On rank 0 of a shared window, that of all ranks.
    region: Region,
}

fn words(place: SharedPlace) -> [u64; 2] {
    [place.file, place.offset]
}

fn place([file, offset]: [u64; 2]) -> SharedPlace {
    SharedPlace { file, offset }
}

fn gather<T: FromBytes + IntoBytes + Immutable, E>(
    allgather: &impl Fn(&[u8]) -> std::result::Result<Vec<u8>, E>,
    mine: T,
) -> std::result::Result<Vec<T>, E> {
    Ok(allgather(mine.as_bytes())?.chunks_exact(size_of::<T>()).flat_map(T::read_from_bytes).collect())
}

/// Each rank's offset in a shared block followed by the block's length, and the block's alignment.
fn lay_out(shares: &[Share]) -> (Vec<usize>, usize) {
    let alignment = shares.iter().map(|share| share.alignment as usize).fold(LINE_PAIR, usize::max);
    let step = if shares.iter().any(|share| share.contiguous == 1) { 1 } else { alignment };
    let mut offsets = vec![0usize];
    for (rank, share) in shares.iter().enumerate() {
        let end = offsets[rank].saturating_add(share.len as usize);
        offsets.push(end.checked_next_multiple_of(step).unwrap_or(usize::MAX));
    }
    (offsets, alignment)
}

impl Osc {
    /// Collective. If one rank has no memory, all fail.
    pub fn create<E: From<Error>>(
        self: &Rc<Self>,
        plan: &Plan,
        allgather: impl Fn(&[u8]) -> std::result::Result<Vec<u8>, E>,
    ) -> std::result::Result<Window, E> {
        let (wanted, offsets) = match plan.source {
            Source::Shared { len, alignment, contiguous } => {
                self.check_one_host(plan.members)?;
                let share = Share { len: len as u64, alignment: alignment as u32, contiguous: contiguous.into() };
                let (offsets, alignment) = lay_out(&gather(&allgather, share)?);
                let len = if plan.rank == 0 { offsets[plan.members.len()].max(1) } else { 0 };
                (Source::Allocated { len, alignment }, Some(offsets))
            }
            other => (other, None),
        };
        let part = self.prepare(plan, wanted);
        let card = part.as_ref().map_or(Card { failed: 1, ..Card::default() }, |part| self.card(plan, part));
        let cards = gather(&allgather, card)?;
        let part = part?;
        if let Some(rank) = cards.iter().position(|card| card.failed == 1) {
            return Err(Error::new(Cause::NoMemory, format_args!("rank {rank} has no memory for the window")).into());
        }
        Ok(self.assemble(plan, part, &cards, offsets.as_deref()))
    }

    fn check_one_host(&self, members: &Members) -> Result {
        let here = self.runtime.host_of(self.runtime.me());
        let far = members.iter().position(|peer| self.runtime.host_of(peer) != here);
        far.map_or(Ok(()), |rank| {
            let advice = "split the communicator with MPI_COMM_TYPE_SHARED first";
            Err(Error::new(Cause::NotShareable, format_args!("rank {rank} runs on another host: {advice}")))
        })
    }

    fn is_near(&self, peer: Peer) -> bool {
        self.maps_memory && self.runtime.shares_memory(peer)
    }

    fn prepare(&self, plan: &Plan, source: Source) -> Result<Part> {
        let heap = self.runtime.heap();
        let no_memory = |cause: weft_plugin_api::Error| Error::new(Cause::NoMemory, cause);
        let (allocation, region) = match source {
            Source::Given(region) => (None, region),
            Source::Allocated { len: len @ 1.., alignment } => {
                let slack = if alignment > LINE_PAIR { alignment } else { 0 };
                let block = heap.allocate(len.saturating_add(slack)).map_err(no_memory)?;
                let region = block.region().part(block.region().as_ptr().align_offset(alignment), len);
                (Some(block), region.expect("the slack holds any misalignment"))
            }
            _ => (None, nothing()),
        };
        let memory = match source {
            Source::Dynamic => Memory::Attached(RefCell::default()),
            _ => Memory::Fixed(region),
        };
        let is_private = !region.is_empty() && heap.locate(region).is_none();
        let is_neighbour = |&peer: &Peer| is_private && peer != self.runtime.me() && self.is_near(peer);
        let exposed = match plan.members.iter().find(is_neighbour) {
            Some(neighbour) => Exposed::new(&self.runtime, neighbour, region)?,
            None => None,
        };
        let control = Placed::new(heap)?;
        let make = |number| Exposure::new(number, plan.rank, plan.members.len(), memory, control, self.batch_size);
        Ok(Part { registration: self.server.register(make), allocation, exposed, region })
    }

    fn card(&self, plan: &Plan, part: &Part) -> Card {
        let (exposure, exposed) = (&part.registration.exposure, part.exposed.as_ref());
        let memory = self.runtime.heap().locate(part.region);
        let size = match plan.source {
            Source::Shared { len, .. } => len,
            // Only the target knows what is attached.
            Source::Dynamic => usize::MAX,
            _ => part.region.len(),
        };
        Card {
            window: exposure.number,
            in_heap: memory.is_some().into(),
            near_all: plan.members.iter().all(|peer| self.is_near(peer)).into(),
            unit: plan.unit as u64,
            size: size as u64,
            control: words(exposure.control.place()),
            memory: memory.or(exposed.map(|exposed| exposed.waiting)).map_or([0; 2], words),
            exposed: exposed.is_some().into(),
            key: exposed.map_or([0; 4], |exposed| exposed.key.0),
            ..Card::default()
        }
    }

    fn assemble(self: &Rc<Self>, plan: &Plan, part: Part, cards: &[Card], shared: Option<&[usize]>) -> Window {
        let first = plan.members.iter().next().unwrap_or(self.runtime.me());
        let target = |(rank, (peer, card)): (usize, (Peer, &Card))| {
            let near = self.is_near(peer);
            let reach = match (shared, plan.source) {
                (_, Source::Shared { contiguous: false, .. }) if card.size == 0 => Reach::Here(nothing()),
                (Some(offsets), _) => {
                    let [file, start] = cards[0].memory;
                    Reach::Heap { owner: first, place: place([file, start + offsets[rank] as u64]) }
                }
                (_, Source::Dynamic) => Reach::Remote,
                _ if rank == plan.rank as usize => Reach::Here(part.region),
                _ if near && card.size == 0 => Reach::Here(nothing()),
                _ if near && card.in_heap == 1 => Reach::Heap { owner: peer, place: place(card.memory) },
                _ => Reach::Remote,
            };
            Target {
                way: Cell::new(Way::Closed),
                unit: card.unit as usize,
                size: card.size as usize,
                claim: Cell::new(Claim::None),
                address: Address { peer, window: card.window },
                reach,
                near,
                control_place: place(card.control),
                control: OnceCell::new(),
                view: OnceCell::new(),
                opening: (near && card.exposed == 1).then(|| Box::new(Opening::new(Key(card.key), place(card.memory)))),
            }
        };
        let locks_in_place = cards.iter().all(|card| card.near_all == 1);
        let is_mapped = |card: &Card| locks_in_place && (card.in_heap == 1 || card.size == 0 || shared.is_some());
        let needs_no_server = cards.len() == 1 || is_mapped(&cards[plan.rank as usize]);
        Window {
            osc: self.clone(),
            targets: plan.members.iter().zip(cards).enumerate().map(target).collect(),
            epoch: Cell::new(Epoch::None),
            opened: RefCell::default(),
            started: RefCell::default(),
            posted: RefCell::default(),
            barriers: Cell::new(0),
            meetings: Cell::new(0),
            locks_in_place,
            is_mapped_pair: cards.len() == 2 && cards.iter().all(is_mapped),
            is_shared: shared.is_some(),
            registration: part.registration,
            _exposed: part.exposed,
            _allocation: part.allocation,
            _serving: (!needs_no_server).then(|| self.runtime.keep_serving()),
        }
    }
}
