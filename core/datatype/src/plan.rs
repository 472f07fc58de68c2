//! The compiled form of a type: a few loops over runs of bytes, no larger than the type's own description.

use std::sync::{Arc, OnceLock};

use crate::copy::Record;
use crate::tree::{Parts, Repr};
use crate::{Basic, Block, Class, Type};

/// A list of at most this many blocks is copied into the list that contains it.
const INLINED_BLOCKS: usize = 16;

/// Where `size` packed bytes lie, from `offset` on.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub offset: isize,
    pub size: usize,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Run,
    Repeat(Arc<Repeat>),
    Indexed(Arc<Indexed>),
    /// Runs of different lengths.
    Ragged(Arc<[Piece]>),
    /// Any plans, each with the packed offset at which it ends.
    Sequence(Arc<[(Plan, usize)]>),
}

/// One plan at even distances.
#[derive(Debug)]
pub(crate) struct Repeat {
    pub child: Plan,
    pub stride: isize,
    pub record: OnceLock<Option<Record>>,
}

/// One plan at listed places.
#[derive(Debug)]
pub(crate) struct Indexed {
    pub child: Plan,
    pub offsets: Box<[i32]>,
}

/// A run, which starts in the packed data where the one before it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub offset: i32,
    pub end: u32,
}

#[derive(Debug)]
pub(crate) struct Compiled {
    one: Plan,
    /// As many elements as an offset can reach, so that no walk needs a count.
    pub tiled: Plan,
}

impl Plan {
    fn run(offset: isize, size: usize) -> Plan {
        Plan { offset, size, shape: Shape::Run }
    }

    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    fn shifted(mut self, by: isize) -> Plan {
        self.offset = self.offset.wrapping_add(by);
        self
    }

    fn repeated(self, count: usize, stride: isize) -> Plan {
        let (offset, size) = (self.offset, self.size * count);
        let (child, stride) = match &self.shape {
            _ if size == 0 => return Plan::run(0, 0),
            _ if count == 1 => return self,
            Shape::Run if stride == self.size as isize => return Plan::run(offset, size),
            Shape::Repeat(inner)
                if inner.stride.checked_mul((self.size / inner.child.size) as isize) == Some(stride) =>
            {
                return Plan { size, ..self };
            }
            _ => (Plan { offset: 0, ..self }, stride),
        };
        Plan { offset, size, shape: Shape::Repeat(Arc::new(Repeat { child, stride, record: OnceLock::new() })) }
    }

    /// Whether the two differ only in their offsets.
    fn is_like(&self, other: &Plan) -> bool {
        self.size == other.size
            && match (&self.shape, &other.shape) {
                (Shape::Run, Shape::Run) => true,
                (Shape::Repeat(a), Shape::Repeat(b)) => a.stride == b.stride && a.child.is_like(&b.child),
                (Shape::Indexed(a), Shape::Indexed(b)) => Arc::ptr_eq(a, b),
                (Shape::Ragged(a), Shape::Ragged(b)) => Arc::ptr_eq(a, b),
                (Shape::Sequence(a), Shape::Sequence(b)) => Arc::ptr_eq(a, b),
                _ => false,
            }
    }

    /// The plans one after another, in the most regular shape that describes them.
    fn joined(plans: impl Iterator<Item = Plan>) -> Plan {
        let parts = merge_runs(plans);
        let [first, second, ..] = &parts[..] else { return parts.into_iter().next().unwrap_or(Plan::run(0, 0)) };
        let (offset, size) = (first.offset, parts.iter().map(|part| part.size).sum());
        let relative = |part: &Plan| part.offset.wrapping_sub(offset);
        let compact = parts.iter().all(|part| i32::try_from(relative(part)).is_ok());
        let alike = parts.iter().all(|part| part.is_like(first));
        let stride = relative(second);
        if alike && parts.windows(2).all(|pair| pair[1].offset.wrapping_sub(pair[0].offset) == stride) {
            return first.clone().repeated(parts.len(), stride);
        }
        // Unlike `scan`, `map` knows its length, so a long list is built in its place.
        let mut end = 0;
        let ends = parts.iter().map(|part| {
            end += part.size;
            (part, end)
        });
        let shape = if alike && compact {
            let offsets = parts.iter().map(|part| relative(part) as i32).collect();
            Shape::Indexed(Arc::new(Indexed { child: Plan { offset: 0, ..first.clone() }, offsets }))
        } else if compact && u32::try_from(size).is_ok() && parts.iter().all(Plan::is_run) {
            Shape::Ragged(ends.map(|(part, end)| Piece { offset: relative(part) as i32, end: end as u32 }).collect())
        } else {
            Shape::Sequence(ends.map(|(part, end)| (Plan { offset: relative(part), ..part.clone() }, end)).collect())
        };
        Plan { offset, size, shape }
    }
}

/// Drops what is empty, opens short lists, and joins runs that touch.
fn merge_runs(plans: impl Iterator<Item = Plan>) -> Vec<Plan> {
    let mut parts: Vec<Plan> = Vec::with_capacity(plans.size_hint().0);
    let few = parts.capacity() <= INLINED_BLOCKS;
    let mut push = |plan: Plan| match parts.last_mut() {
        _ if plan.size == 0 => {}
        Some(last) if last.is_run() && plan.is_run() && last.offset.wrapping_add(last.size as isize) == plan.offset => {
            last.size += plan.size;
        }
        _ => parts.push(plan),
    };
    for plan in plans {
        match &plan.shape {
            Shape::Ragged(pieces) if few && pieces.len() <= INLINED_BLOCKS => {
                let mut start = 0;
                for piece in pieces.iter() {
                    push(Plan::run(piece.offset as isize, (piece.end - start) as usize).shifted(plan.offset));
                    start = piece.end;
                }
            }
            _ => push(plan),
        }
    }
    parts
}

impl Compiled {
    fn new(one: Plan, extent: isize) -> Compiled {
        let tiled = one.clone().repeated((isize::MAX as usize).checked_div(one.size).unwrap_or(0), extent);
        Compiled { one, tiled }
    }

    fn of_basic(basic: Basic) -> &'static Compiled {
        static PLANS: [OnceLock<Box<Compiled>>; 256] = [const { OnceLock::new() }; 256];
        PLANS[basic as usize].get_or_init(|| {
            let summary = basic.summary();
            let one = match basic.class() {
                Class::Pair(value, index) => {
                    let index = Plan::run(summary.true_ub - index.size() as isize, index.size());
                    Plan::joined([Plan::run(0, value.size()), index].into_iter())
                }
                _ => Plan::run(0, summary.size),
            };
            Box::new(Compiled::new(one, summary.extent))
        })
    }
}

impl Type {
    #[inline]
    pub(crate) fn compiled(&self) -> &Compiled {
        match &self.0 {
            Repr::Basic(basic) => Compiled::of_basic(*basic),
            Repr::Derived(node) => node.compiled.get_or_init(|| self.compile(&node.parts)),
        }
    }

    #[cold]
    fn compile(&self, parts: &Parts) -> Box<Compiled> {
        let one = match parts {
            _ if self.is_contiguous(1) => Plan::run(self.true_lb(), self.size()),
            Parts::Strided { first, count, stride, child } => child.plan_of(first).repeated(*count, *stride),
            Parts::Indexed { blocks, child } => child
                .plan_of_runs(blocks)
                .unwrap_or_else(|| Plan::joined(blocks.iter().map(|block| child.plan_of(block)))),
            Parts::Struct { fields } => Plan::joined(fields.iter().map(|(block, child)| child.plan_of(block))),
        };
        Box::new(Compiled::new(one, self.extent()))
    }

    /// What [`Plan::joined`] would give for blocks that are runs and fit in pieces, without a plan for each on the way.
    fn plan_of_runs(&self, blocks: &[Block]) -> Option<Plan> {
        let (unit, filled) = (self.size(), blocks.iter().filter(|block| block.length > 0));
        let first = filled.clone().next().filter(|_| self.is_contiguous(2))?.displacement;
        let (mut pieces, mut size, mut next) = (Vec::with_capacity(blocks.len()), 0, None);
        for block in filled {
            let (offset, length) = (block.displacement.wrapping_sub(first), block.length * unit);
            size += length;
            let end = size.try_into().ok()?;
            match pieces.last_mut() {
                Some(Piece { end: last, .. }) if next == Some(offset) => *last = end,
                _ => pieces.push(Piece { offset: offset.try_into().ok()?, end }),
            }
            next = Some(offset + length as isize);
        }
        let (offset, length, stride) = (first + self.true_lb(), pieces[0].end, pieces.get(1)?.offset as isize);
        let child = Plan::run(0, length as usize);
        let shape = if pieces.windows(2).any(|pair| pair[1].end - pair[0].end != length) {
            Shape::Ragged(pieces.into())
        } else if pieces.windows(2).any(|pair| pair[1].offset as isize - pair[0].offset as isize != stride) {
            Shape::Indexed(Arc::new(Indexed { child, offsets: pieces.iter().map(|piece| piece.offset).collect() }))
        } else {
            return Some(child.shifted(offset).repeated(pieces.len(), stride));
        };
        Some(Plan { offset, size, shape })
    }

    fn plan_of(&self, block: &Block) -> Plan {
        let size = self.size() * block.length;
        let plan = match block.length {
            length if self.is_contiguous(length) => Plan::run(self.true_lb(), size),
            1 => self.compiled().one.clone(),
            _ => Plan { size, ..self.compiled().tiled.clone() },
        };
        plan.shifted(block.displacement)
    }
}
