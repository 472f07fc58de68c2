//! One rank's part of a window as frames see it: what each message does, and how replies leave.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use weft_datatype::{Reduction, Type};
use weft_plugin_api::Buffer;
use weft_plugin_api::links::Links;
use weft_runtime::Block;

use crate::cells::{Cells, Fold};
use crate::link::{Inbound, Link, Outbound, Reply, SmallBytes, Stream};
use crate::memory::{Memory, Placed};
use crate::outbox::{Address, Outbox};
use crate::wire::{Action, Head, LockKind, Message, Piece};

pub struct Exposure {
    pub number: u32,
    pub rank: u32,
    pub memory: Memory,
    pub control: Placed<Block>,
    batch_size: usize,
    /// By rank, made on first use.
    links: Box<[OnceCell<Box<Link>>]>,
    /// Requests that wait for the lock, oldest first.
    lock_queue: RefCell<Vec<(u32, LockKind)>>,
}

/// Hears of each rank that has become due for [`Exposure::send_due`].
pub type Ready<'a> = &'a dyn Fn(u32);

impl Exposure {
    pub fn new(number: u32, rank: u32, size: usize, memory: Memory, control: Placed<Block>, batch_size: usize) -> Self {
        let links = (0..size).map(|_| OnceCell::new()).collect();
        Self { number, rank, memory, control, batch_size, links, lock_queue: RefCell::default() }
    }

    /// `None` for a rank outside the window.
    #[inline(always)]
    pub fn link(&self, rank: u32, to: Address) -> Option<&Link> {
        Some(self.links.get(rank as usize)?.get_or_init(|| self.new_link(to)))
    }

    #[cold]
    fn new_link(&self, to: Address) -> Box<Link> {
        let head = Head { window: to.window, sender_window: self.number, sender_rank: self.rank };
        let outbox = Outbox::new(to.peer, head, self.batch_size);
        Box::new(Link { outbox, scheduled: false.into(), outbound: Outbound::default(), inbound: Inbound::default() })
    }

    #[inline]
    fn known_link(&self, rank: u32) -> &Link {
        self.links[rank as usize].get().expect("a rank that is owed something has a link")
    }

    /// The ranks with which frames were exchanged.
    pub fn linked(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.links).filter_map(|(rank, link)| link.get().map(|_| rank))
    }

    /// Acts on a message from a rank that has a link. `None` if it makes no sense.
    #[inline(always)]
    pub fn receive(&self, rank: u32, message: Message, data: &[u8], ready: Ready) -> Option<()> {
        let Link { inbound, outbound, .. } = self.known_link(rank);
        match message {
            Message::Access(action, piece) => {
                if let Some(reply) = self.access(inbound, action, piece, data)? {
                    self.reply(rank, reply, ready);
                }
            }
            Message::Describe { slot, last } => describe(inbound, slot, last, data)?,
            Message::Flush => self.reply(rank, Reply::Notice(Message::Answer), ready),
            Message::Answer => take_answer(outbound, data)?,
            Message::Refused { address, answers } => {
                outbound.refused.update(|first| first.or(Some(address)));
                if answers {
                    outbound.awaited.borrow_mut().pop_front()?;
                    outbound.answers.see();
                }
            }
            Message::Lock(kind) => {
                self.lock_queue.borrow_mut().push((rank, kind));
                self.grant_locks(ready);
            }
            Message::Unlock(kind) => {
                self.control.unlock(kind);
                self.grant_locks(ready);
            }
            Message::Granted => outbound.grants.see(),
            Message::Post => outbound.posts.see(),
            Message::Complete => inbound.completions.see(),
            Message::Arrive { round } => self.control.arrive(round, self.control.arrivals(round).wrapping_add(1)),
        }
        Some(())
    }

    /// Applies an access, and gives its reply if it has one.
    #[inline(always)]
    fn access(&self, inbound: &Inbound, action: Action, piece: Piece, data: &[u8]) -> Option<Option<Reply>> {
        let Piece { offset, shape, position, len } = piece;
        let used = position..position.checked_add(len)?;
        let buffer = match shape {
            None => self.memory.buffer(offset, used.end, &Type::BYTE, used.clone()),
            Some(shape) => {
                let types = inbound.types.borrow();
                self.memory.buffer(offset, shape.count, types.get(usize::from(shape.slot))?.as_ref()?, used.clone())
            }
        };
        match buffer {
            Some(buffer) => self.apply(inbound, action, buffer, used, data),
            None => {
                Some(Some(Reply::Notice(Message::Refused { address: offset as u64, answers: action.is_answered() })))
            }
        }
    }

    #[inline(always)]
    fn apply(
        &self,
        inbound: &Inbound,
        action: Action,
        buffer: Buffer,
        used: Range<usize>,
        data: &[u8],
    ) -> Option<Option<Reply>> {
        let len = used.len();
        let cells = Cells { control: &self.control, buffer: &buffer, position: used.start };
        match action {
            Action::Put => (data.len() == len).then(|| buffer.unpack(used.start, data)).and(Some(None)),
            Action::Get => Some(Some(Reply::Memory(Stream { buffer, rest: used }))),
            Action::Accumulate { operation, basic, fetch } => {
                let last = inbound.fold.get().filter(|last| (last.operation, last.basic) == (operation, basic));
                let reduction = last.map(|last| last.reduction).or_else(|| Reduction::new(operation, basic))?;
                inbound.fold.set(Some(Fold { operation, basic, reduction }));
                (data.is_empty() || data.len() == len).then_some(())?;
                let mut fetched = None;
                cells.fold(reduction, data, len, |old| fetched = fetch.then(|| SmallBytes::from_slice(old)));
                Some(fetched.map(Reply::Fetched))
            }
            Action::CompareAndSwap => {
                let (expected, new) = data.split_at_checked(len).filter(|(_, new)| new.len() == len)?;
                let mut old = SmallBytes::from_elem(0, len);
                cells.compare_and_swap(expected, new, &mut old);
                Some(Some(Reply::Fetched(old)))
            }
        }
    }

    fn grant_locks(&self, ready: Ready) {
        self.lock_queue.borrow_mut().retain(|&(rank, kind)| {
            let granted = self.control.try_lock(kind);
            if granted {
                self.reply(rank, Reply::Notice(Message::Granted), ready);
            }
            !granted
        });
    }

    #[inline(always)]
    fn reply(&self, rank: u32, mut reply: Reply, ready: Ready) {
        let link = self.known_link(rank);
        let (mut replies, (message, len)) = (link.inbound.replies.borrow_mut(), reply.rest());
        if !(replies.is_empty() && link.outbox.try_batch(message, len, |out| reply.give(out))) {
            replies.push_back(reply);
        }
        if !link.scheduled.replace(true) {
            ready(rank);
        }
    }

    /// Sends `rank` its replies and what is batched, while there is room. Says whether all is gone.
    pub fn send_due(&self, links: &mut Links, rank: u32) -> bool {
        let Link { inbound, outbox, scheduled, .. } = self.known_link(rank);
        let mut replies = inbound.replies.borrow_mut();
        while let Some(reply) = replies.front_mut() {
            let Some(room) = outbox.data_room(links) else { return false };
            let (message, left) = reply.rest();
            let len = left.min(room);
            if !outbox.try_add(links, message, len, |out| reply.give(out)) {
                return false;
            }
            if len == left {
                replies.pop_front();
            }
        }
        scheduled.set(!outbox.try_send(links));
        !scheduled.get()
    }
}

fn describe(inbound: &Inbound, slot: u8, last: bool, data: &[u8]) -> Option<()> {
    inbound.description.borrow_mut().extend(data);
    if last {
        let description = inbound.description.take();
        *inbound.types.borrow_mut().get_mut(usize::from(slot))? = Some(Type::decode(&description).ok()?.0);
    }
    Some(())
}

#[inline]
fn take_answer(outbound: &Outbound, data: &[u8]) -> Option<()> {
    let mut awaited = outbound.awaited.borrow_mut();
    let oldest = awaited.front_mut().filter(|oldest| data.len() <= oldest.rest.len())?;
    oldest.buffer.unpack(oldest.rest.start, data);
    oldest.rest.start += data.len();
    if oldest.rest.is_empty() {
        awaited.pop_front();
        outbound.answers.see();
    }
    Some(())
}
