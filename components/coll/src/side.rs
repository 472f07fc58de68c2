//! Whom a rank sends to, or receives from, in an exchange of blocks.

use std::ops::Range;

use weft_plugin_api::Buffer;

use crate::Blocks;
use crate::circle::Circle;
use crate::graph::Edge;

#[derive(Clone, Copy)]
pub(crate) enum Side<'a> {
    Nobody,
    One(usize, &'a Buffer),
    /// A block for each rank.
    All(&'a Blocks),
    /// A block for each edge of a topology, whose blocks are not numbered by rank.
    Along(&'a [Edge], &'a Blocks),
}

impl<'a> Side<'a> {
    #[inline]
    pub fn one(rank: usize, buffer: Option<&'a Buffer>) -> Self {
        buffer.map_or(Self::Nobody, |buffer| Self::One(rank, buffer))
    }

    #[inline]
    pub fn all(blocks: Option<&'a Blocks>) -> Self {
        blocks.map_or(Self::Nobody, Self::All)
    }

    /// Those for which [`Self::block`] has one.
    #[inline]
    pub fn ranks(self) -> Range<usize> {
        match self {
            Self::Nobody | Self::Along(..) => 0..0,
            Self::One(rank, _) => rank..rank + 1,
            Self::All(blocks) => 0..blocks.number(),
        }
    }

    #[inline(always)]
    pub fn block(self, rank: usize) -> Option<Buffer> {
        self.ranks().contains(&rank).then(|| self.block_at(rank))
    }

    /// How many blocks lead to other ranks of a local group.
    #[inline(always)]
    pub fn edges(self, circle: Circle<'_>) -> usize {
        match self {
            Self::Nobody => 0,
            Self::One(rank, _) => usize::from(rank != circle.rank),
            Self::All(_) => circle.size - 1,
            Self::Along(edges, _) => edges.len(),
        }
    }

    /// One of those. A block for each rank starts with the next rank's.
    #[inline(always)]
    pub fn edge(self, circle: Circle<'_>, index: usize) -> Edge {
        let rank = match self {
            Self::Along(edges, _) => return edges[index],
            Self::One(rank, _) => rank,
            Self::Nobody | Self::All(_) => circle.after(index + 1),
        };
        Edge { rank, block: rank, nth: 0 }
    }

    #[inline(always)]
    pub fn block_at(self, number: usize) -> Buffer {
        match self {
            Self::Nobody => Buffer::EMPTY,
            Self::One(_, buffer) => buffer.clone(),
            Self::All(blocks) | Self::Along(_, blocks) => blocks.block(number),
        }
    }

    #[inline(always)]
    pub fn len_of(self, number: usize) -> usize {
        match self {
            Self::All(blocks) | Self::Along(_, blocks) => blocks.len_of(number),
            _ => self.longest(),
        }
    }

    #[inline(always)]
    pub fn longest(self) -> usize {
        match self {
            Self::Nobody => 0,
            Self::One(_, buffer) => buffer.len(),
            Self::All(blocks) | Self::Along(_, blocks) => blocks.longest(),
        }
    }
}
