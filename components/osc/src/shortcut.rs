//! The common accesses, which end at once: contiguous bytes, to a target that the epoch lets through without a wait.
//!
//! Each does all of its work, or nothing and gives `None`. The full form then waits, or explains the fault.

use weft_plugin_api::{Buffer, Region};

use crate::cells::{self, Fold};
use crate::window::{Target, Way, Window};
use crate::wire::{Action, Message, Piece};

/// Bytes of a target's memory, as the program names them. Nothing about them has been checked.
#[derive(Clone, Copy)]
pub struct Span {
    pub rank: u32,
    pub displacement: usize,
    pub len: usize,
}

impl Window {
    /// The target, and where the span starts in its memory.
    #[inline(always)]
    fn find(&self, at: Span) -> Option<(&Target, usize)> {
        let target = self.targets.get(at.rank as usize)?;
        if let Way::Closed = target.way.get() {
            self.open_at_once(at.rank)?;
        }
        Some((target, at.displacement.checked_mul(target.unit)?))
    }

    #[inline(always)]
    pub fn put_at_once(&self, origin: Region, at: Span) -> Option<()> {
        let (target, offset) = self.find(at)?;
        let Way::Direct(memory) = target.way.get() else {
            return self.batch(Action::Put, Some(origin), None, at.rank, offset, at.len);
        };
        cells::copy(&origin.into(), &memory.part(offset, at.len)?.into());
        self.osc.wrote.set(true);
        Some(())
    }

    #[inline(always)]
    pub fn get_at_once(&self, result: Region, at: Span) -> Option<()> {
        let (target, offset) = self.find(at)?;
        let Way::Direct(memory) = target.way.get() else {
            return self.batch(Action::Get, None, Some(result), at.rank, offset, at.len);
        };
        self.osc.before_load();
        cells::copy(&memory.part(offset, at.len)?.into(), &result.into());
        Some(())
    }

    #[inline(always)]
    pub fn accumulate_at_once(&self, fold: Fold, input: Region, result: Option<Region>, at: Span) -> Option<()> {
        let (target, offset) = self.find(at)?;
        let Way::Direct(memory) = target.way.get() else {
            let action = Action::Accumulate { operation: fold.operation, basic: fold.basic, fetch: result.is_some() };
            return self.batch(action, Some(input), result, at.rank, offset, at.len);
        };
        cells::fold_at_once(target.control.get()?, memory.part(offset, at.len)?, fold, input, result)?;
        self.osc.wrote.set(true);
        Some(())
    }

    /// Adds a short access to those that wait for the next frame.
    #[inline(never)]
    fn batch(
        &self,
        action: Action,
        input: Option<Region>,
        result: Option<Region>,
        rank: u32,
        offset: usize,
        len: usize,
    ) -> Option<()> {
        let (target, link) = (self.target(rank), self.link(rank));
        let needs_target = matches!(action, Action::Accumulate { .. }) || self.answers_soon(target);
        let fits = link.outbox.is_short(len) && offset.checked_add(len)? <= target.size;
        (needs_target && fits).then_some(())?;
        let message = Message::Access(action, Piece { offset, shape: None, position: 0, len });
        let input = input.map_or(Buffer::EMPTY, Buffer::from);
        link.outbox.try_batch(message, input.len(), |out| input.pack(0, out)).then_some(())?;
        result.map_or_else(|| link.outbound.wrote(), |result| link.outbound.asked(&result.into(), 0..len));
        self.send_soon(rank);
        Some(())
    }

    #[inline(always)]
    pub fn flush_at_once(&self, rank: u32) -> Option<()> {
        let is_mapped = matches!(self.targets.get(rank as usize)?.way.get(), Way::Direct(_));
        (is_mapped && self.epoch.get().is_passive()).then_some(())?;
        self.osc.complete_mapped_at_once()
    }
}
