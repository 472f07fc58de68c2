//! A type's signature: the sequence of predefined types in its packed bytes.

use std::ops::{ControlFlow, Range};

use crate::tree::{Parts, Repr};
use crate::{Basic, Class, Type};

impl Type {
    /// Its children in order, each with a count.
    fn children(&self) -> impl Iterator<Item = (Type, usize)> {
        let (mut fields, mut repeated): (&[_], _) = (&[], [None, None]);
        match &self.0 {
            Repr::Basic(basic) => {
                if let Class::Pair(value, index) = basic.class() {
                    repeated = [Some((value.into(), 1)), Some((index.into(), 1))];
                }
            }
            Repr::Derived(node) => match &node.parts {
                Parts::Struct { fields: all } => fields = all,
                Parts::Strided { child, .. } | Parts::Indexed { child, .. } => {
                    repeated[0] = self.size().checked_div(child.size()).map(|count| (child.clone(), count));
                }
            },
        }
        repeated.into_iter().flatten().chain(fields.iter().map(|(block, child)| (child.clone(), block.length)))
    }

    /// Converts an amount from one measure of types to another, rounding down; also returns what was left over.
    fn convert(&self, mut amount: usize, from: fn(&Type) -> usize, to: fn(&Type) -> usize) -> (usize, usize) {
        let (mut current, mut converted) = (self.clone(), 0);
        while let Some(whole) = amount.checked_div(from(&current)) {
            converted += whole.saturating_mul(to(&current)).min(isize::MAX as usize - converted);
            amount %= from(&current);
            let partial = current.children().find(|(child, count)| {
                let passed = amount >= from(child) * count;
                if passed {
                    (amount, converted) = (amount - from(child) * count, converted + to(child) * count);
                }
                !passed
            });
            match partial {
                Some((child, _)) if amount > 0 => current = child,
                _ => break,
            }
        }
        (converted, amount)
    }

    /// How many basic elements the first `bytes` packed bytes hold; `None` if they end inside one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let (elements, spare) = self.convert(bytes, Type::size, |of| of.summary().elements);
        (spare == 0).then_some(elements)
    }

    /// The packed bytes of the first `elements` basic elements.
    pub fn bytes_of_elements(&self, elements: usize) -> usize {
        self.convert(elements, |of| of.summary().elements, Type::size).0
    }

    /// Visits a range of packed bytes, which begins and ends between basic elements, as runs of one predefined type.
    /// Pairs come as their two halves.
    pub fn signature(
        &self,
        range: Range<usize>,
        visit: &mut dyn FnMut(Basic, usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match self.uniform() {
            _ if range.is_empty() => {}
            Some(basic) if !matches!(basic.class(), Class::Pair(..)) => visit(basic, range.len() / basic.size())?,
            _ => {
                let mut start = range.start - range.start % self.size();
                while start < range.end {
                    for (child, count) in self.children() {
                        let length = child.size() * count;
                        let within = |offset: usize| offset.saturating_sub(start).min(length);
                        child.signature(within(range.start)..within(range.end), visit)?;
                        start += length;
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }
}
