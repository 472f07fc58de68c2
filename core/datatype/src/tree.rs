//! `Type`: an immutable tree of constructors, and the questions that it answers.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use weft_plugin_api::SharedLayout;

use crate::plan::Compiled;
use crate::summary::{Summary, steps};
use crate::{Basic, Error};

/// A type map. Cloning shares it.
#[derive(Clone)]
pub struct Type(pub(crate) Repr);

#[derive(Clone)]
pub(crate) enum Repr {
    Basic(Basic),
    Derived(Rc<Node>),
}

pub(crate) struct Node {
    pub summary: Summary,
    pub parts: Parts,
    pub compiled: OnceCell<Box<Compiled>>,
    pub layout: OnceCell<SharedLayout>,
}

/// `length` consecutive elements at a displacement in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// Where the first one lies.
    pub displacement: isize,
    /// How many there are.
    pub length: usize,
}

#[derive(Debug)]
pub(crate) enum Parts {
    Strided { first: Block, count: usize, stride: isize, child: Type },
    Indexed { blocks: Box<[Block]>, child: Type },
    Struct { fields: Box<[(Block, Type)]> },
}

impl From<Basic> for Type {
    #[inline]
    fn from(basic: Basic) -> Type {
        Type::basic(basic)
    }
}

impl Type {
    /// `MPI_BYTE`.
    pub const BYTE: Type = Type::basic(Basic::Byte);

    /// A predefined type.
    #[inline]
    pub const fn basic(basic: Basic) -> Type {
        Type(Repr::Basic(basic))
    }

    /// Makes a node; `marks` are its lower bound and extent, when these are set by hand.
    #[inline(always)]
    pub(crate) fn new(parts: Parts, marks: Option<(isize, isize)>) -> Result<Type, Error> {
        #[inline(always)]
        fn of_block(block: &Block, child: &Type) -> Result<Summary, Error> {
            child.summary().repeated(block.displacement, block.length, child.extent())
        }
        let mut summary = Summary::EMPTY;
        match &parts {
            Parts::Strided { first, count, stride, child } => {
                summary = of_block(first, child)?.repeated(0, *count, *stride)?;
            }
            Parts::Indexed { blocks, child } if let Some(all) = child.summary().listed(blocks) => summary = all,
            Parts::Indexed { blocks, child } => {
                summary = child.summary().repeated(0, 0, 0)?;
                blocks.iter().try_for_each(|block| summary.append(&of_block(block, child)?))?;
            }
            Parts::Struct { fields } => {
                fields.iter().try_for_each(|(block, child)| summary.append(&of_block(block, child)?))?;
            }
        }
        let summary = summary.close(marks)?;
        Ok(Type(Repr::Derived(Rc::new(Node { summary, parts, compiled: OnceCell::new(), layout: OnceCell::new() }))))
    }

    /// `MPI_Type_contiguous`.
    pub fn contiguous(&self, count: usize) -> Result<Type, Error> {
        self.hvector(1, count, 0)
    }

    /// `MPI_Type_vector`: the stride is in extents.
    pub fn vector(&self, count: usize, length: usize, stride: isize) -> Result<Type, Error> {
        self.hvector(count, length, stride.checked_mul(self.extent()).ok_or(Error::Overflow)?)
    }

    /// `MPI_Type_create_hvector`: the stride is in bytes.
    pub fn hvector(&self, count: usize, length: usize, stride: isize) -> Result<Type, Error> {
        Type::new(Parts::Strided { first: Block { displacement: 0, length }, count, stride, child: self.clone() }, None)
    }

    /// `MPI_Type_create_hindexed`, and its kin once their displacements are in bytes.
    pub fn hindexed(&self, blocks: impl Into<Box<[Block]>>) -> Result<Type, Error> {
        Type::new(Parts::Indexed { blocks: blocks.into(), child: self.clone() }, None)
    }

    /// `MPI_Type_create_struct`.
    pub fn structure(fields: impl Into<Box<[(Block, Type)]>>) -> Result<Type, Error> {
        Type::new(Parts::Struct { fields: fields.into() }, None)
    }

    /// `MPI_Type_create_resized`.
    pub fn resized(&self, lb: isize, extent: isize) -> Result<Type, Error> {
        let first = Block { displacement: 0, length: 1 };
        Type::new(Parts::Strided { first, count: 1, stride: 0, child: self.clone() }, Some((lb, extent)))
    }

    #[inline]
    pub(crate) fn summary(&self) -> &Summary {
        match &self.0 {
            Repr::Basic(basic) => basic.summary(),
            Repr::Derived(node) => &node.summary,
        }
    }

    /// The predefined type that this is, if it is one.
    #[inline]
    pub fn as_basic(&self) -> Option<Basic> {
        match self.0 {
            Repr::Basic(basic) => Some(basic),
            Repr::Derived(_) => None,
        }
    }

    /// The blocks that [`Type::hindexed`] made it of, if it did.
    pub fn blocks(&self) -> Option<&[Block]> {
        let Repr::Derived(node) = &self.0 else { return None };
        if let Parts::Indexed { blocks, .. } = &node.parts { Some(blocks) } else { None }
    }

    /// The predefined type of all its data, unless it mixes several.
    #[inline]
    pub fn uniform(&self) -> Option<Basic> {
        self.summary().uniform
    }

    /// The bytes of data in one element.
    #[inline]
    pub fn size(&self) -> usize {
        self.summary().size
    }

    /// The bytes of one element in `external32`.
    pub fn external_size(&self) -> usize {
        self.summary().external_size
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        self.summary().lb
    }

    /// The distance from one element to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.summary().extent
    }

    /// The displacement of its lowest byte.
    #[inline]
    pub fn true_lb(&self) -> isize {
        self.summary().true_lb
    }

    /// The distance from its lowest byte to the end of its highest.
    #[inline]
    pub fn true_extent(&self) -> usize {
        self.summary().true_ub.abs_diff(self.true_lb())
    }

    /// Whether `count` elements are one ascending run of bytes, which then starts at [`Type::true_lb`].
    #[inline]
    pub fn is_contiguous(&self, count: usize) -> bool {
        let summary = self.summary();
        summary.dense || count == 0 || (count == 1 && summary.solid)
    }

    /// Whether each byte of `count` elements lies after the one before.
    #[inline]
    pub fn is_ascending(&self, count: usize) -> bool {
        let tiles = count == 1 || self.size() == 0 || self.extent() >= self.true_extent() as isize;
        count == 0 || (self.summary().ascending && tiles)
    }

    /// The bytes of data in `count` elements.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize, Error> {
        Ok(steps(count, self.size() as isize)? as usize)
    }

    /// The displacements between which all bytes of `count` elements lie.
    #[inline]
    pub fn span(&self, count: usize) -> Result<Range<isize>, Error> {
        let all = self.summary().repeated(0, count, self.extent())?;
        Ok(all.true_lb..all.true_ub)
    }

    /// Whether both are the same tree. Equal type maps that were built apart are not.
    pub fn is(&self, other: &Type) -> bool {
        match (&self.0, &other.0) {
            (Repr::Derived(one), Repr::Derived(other)) => Rc::ptr_eq(one, other),
            _ => self.as_basic() == other.as_basic(),
        }
    }
}

impl std::fmt::Debug for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Repr::Basic(basic) => out.write_str(basic.name()),
            Repr::Derived(node) => write!(out, "{:?} from {} by {}", node.parts, self.lb(), self.extent()),
        }
    }
}
