//! A type as bytes, for a process that must apply it to its own memory.
//!
//! The form is a list of 64-bit words: each node once, after its children. The decoder builds it through the
//! ordinary constructors, so the bounds of what it returns are true whatever it was given.

use std::collections::HashMap;
use std::rc::Rc;

use crate::tree::{Node, Parts, Repr};
use crate::{Basic, Block, Error, Type};

const STRIDED: i64 = 0;
const INDEXED: i64 = 1;
const STRUCT: i64 = 2;
/// Is followed by a reference to the whole type.
const END: i64 = 3;
/// Added to a node's kind when its lower bound and extent follow.
const MARKED: i64 = 4;

struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    numbers: HashMap<*const Node, i64>,
}

impl Encoder<'_> {
    fn put(&mut self, words: &[i64]) {
        words.iter().for_each(|word| self.out.extend(word.to_le_bytes()));
    }

    fn put_block(&mut self, block: &Block) {
        self.put(&[block.displacement as i64, block.length as i64]);
    }

    /// Writes a type unless that was done, and returns its reference: a node's number, or a negated handle.
    fn reference(&mut self, of: &Type) -> i64 {
        let node = match &of.0 {
            Repr::Basic(basic) => return -i64::from(basic.handle()),
            Repr::Derived(node) => node,
        };
        if let Some(&number) = self.numbers.get(&Rc::as_ptr(node)) {
            return number;
        }
        let (kind, children) = match &node.parts {
            Parts::Strided { child, .. } => (STRIDED, vec![self.reference(child)]),
            Parts::Indexed { child, .. } => (INDEXED, vec![self.reference(child)]),
            Parts::Struct { fields } => (STRUCT, fields.iter().map(|(_, child)| self.reference(child)).collect()),
        };
        if node.summary.marked {
            self.put(&[kind + MARKED, of.lb() as i64, of.extent() as i64]);
        } else {
            self.put(&[kind]);
        }
        match &node.parts {
            Parts::Strided { first, count, stride, .. } => {
                self.put_block(first);
                self.put(&[*count as i64, *stride as i64]);
            }
            Parts::Indexed { blocks, .. } => {
                self.put(&[blocks.len() as i64]);
                blocks.iter().for_each(|block| self.put_block(block));
            }
            Parts::Struct { fields } => {
                self.put(&[fields.len() as i64]);
                fields.iter().for_each(|(block, _)| self.put_block(block));
            }
        }
        self.put(&children);
        let number = self.numbers.len() as i64;
        self.numbers.insert(Rc::as_ptr(node), number);
        number
    }
}

struct Decoder<'a> {
    rest: &'a [u8],
    nodes: Vec<Type>,
}

impl Decoder<'_> {
    fn word<T: TryFrom<i64>>(&mut self) -> Result<T, Error> {
        let (word, rest) = self.rest.split_first_chunk().ok_or(Error::Malformed)?;
        self.rest = rest;
        T::try_from(i64::from_le_bytes(*word)).map_err(|_| Error::Malformed)
    }

    fn block(&mut self) -> Result<Block, Error> {
        Ok(Block { displacement: self.word()?, length: self.word()? })
    }

    fn blocks(&mut self) -> Result<Vec<Block>, Error> {
        (0..self.word::<usize>()?).map(|_| self.block()).collect()
    }

    fn reference(&mut self) -> Result<Type, Error> {
        let word: i64 = self.word()?;
        let found = match usize::try_from(word) {
            Ok(number) => self.nodes.get(number).cloned(),
            Err(_) => u32::try_from(word.unsigned_abs()).ok().and_then(Basic::from_handle).map(Type::basic),
        };
        found.ok_or(Error::Malformed)
    }

    fn node(&mut self, kind: i64) -> Result<Type, Error> {
        let marks = if kind & MARKED != 0 { Some((self.word()?, self.word()?)) } else { None };
        let parts = match kind & !MARKED {
            STRIDED => Parts::Strided {
                first: self.block()?,
                count: self.word()?,
                stride: self.word()?,
                child: self.reference()?,
            },
            INDEXED => Parts::Indexed { blocks: self.blocks()?.into(), child: self.reference()? },
            STRUCT => {
                let fields = self.blocks()?.into_iter().map(|block| Ok((block, self.reference()?)));
                Parts::Struct { fields: fields.collect::<Result<_, _>>()? }
            }
            _ => return Err(Error::Malformed),
        };
        Type::new(parts, marks)
    }
}

impl Type {
    /// Appends the type's description.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut encoder = Encoder { out, numbers: HashMap::new() };
        let whole = encoder.reference(self);
        encoder.put(&[END, whole]);
    }

    /// Reads a description from the start of `bytes`, and returns what follows it.
    pub fn decode(bytes: &[u8]) -> Result<(Type, &[u8]), Error> {
        let mut decoder = Decoder { rest: bytes, nodes: Vec::new() };
        loop {
            let kind = decoder.word()?;
            if kind == END {
                return Ok((decoder.reference()?, decoder.rest));
            }
            let node = decoder.node(kind)?;
            decoder.nodes.push(node);
        }
    }
}
