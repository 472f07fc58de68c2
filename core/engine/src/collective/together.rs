//! Blocking collectives on the engine's own values, for the calls that make communicators, windows and files.

use std::rc::Rc;

use weft_coll::{Blocks, Call, Collective, Communicator, Form, Kind, Reducer, Root};
use weft_plugin_api::{Buffer, Region};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Comm, Error, ErrorCode, Result};

/// A value that can travel as its bytes.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy {}

impl<T: FromBytes + IntoBytes + Immutable + Copy> Plain for T {}

pub struct Together<'a> {
    collectives: &'a Rc<Communicator>,
    rank: u32,
    /// How many ranks this one receives from.
    peers: usize,
}

impl Comm {
    /// In an intercommunicator, a rank receives the remote group's data, and a broadcast is not possible.
    pub fn together(&self) -> Together<'_> {
        Together { collectives: self.collectives(), rank: self.rank(), peers: self.peer_count() as usize }
    }

    /// Among the local group alone.
    pub fn locally(&self) -> Together<'_> {
        Together { collectives: self.local_collectives(), rank: self.rank(), peers: self.size() as usize }
    }
}

fn input<T: Plain>(values: &[T]) -> Region {
    // SAFETY: each caller passes the region to a blocking collective that only reads it, while the values live.
    unsafe { Region::new(values.as_ptr().cast_mut().cast(), size_of_val(values)) }
}

fn output<T: Plain>(values: &mut [T]) -> Region {
    // SAFETY: each caller passes the region to a blocking collective while the values live, and any bytes are a `T`.
    unsafe { Region::new(values.as_mut_ptr().cast(), size_of_val(values)) }
}

impl Together<'_> {
    fn run(&self, kind: Kind, call: Call) -> Result {
        Ok(self.collectives.run(&Collective { kind, call }, Form::Internal)?)
    }

    pub fn barrier(&self) -> Result {
        self.run(Kind::Barrier, Call::Barrier)
    }

    pub fn bcast<T: Plain>(&self, root: u32, values: &mut [T]) -> Result {
        self.run(Kind::Bcast, Call::Bcast { data: output(values).into(), root: Root::Rank(root as usize) })
    }

    /// Only the root's `values` count, and only it knows their number.
    pub fn bcast_vec<T: Plain>(&self, root: u32, mut values: Vec<T>) -> Result<Vec<T>> {
        let mut len = [values.len() as u64];
        self.bcast(root, &mut len)?;
        values.resize(len[0] as usize, T::new_zeroed());
        self.bcast(root, &mut values).map(|()| values)
    }

    pub fn allgather<T: Plain>(&self, own: &[T]) -> Result<Vec<T>> {
        let mut all = vec![T::new_zeroed(); own.len() * self.peers];
        let receive = Blocks::even(output(&mut all), self.peers);
        self.run(Kind::Allgather, Call::Allgather { send: Some(input(own).into()), receive }).map(|()| all)
    }

    pub fn allgatherv<T: Plain>(&self, own: &[T]) -> Result<Vec<Vec<T>>> {
        let call = |receive| Call::Allgather { send: Some(input(own).into()), receive };
        self.receive_lists(Kind::Allgatherv, &self.allgather(&[own.len() as u64])?, call)
    }

    /// `blocks` has equally many values for each rank.
    pub fn alltoall<T: Plain>(&self, blocks: &[T]) -> Result<Vec<T>> {
        let mut all = blocks.to_vec();
        let (send, receive) = (Blocks::even(input(blocks), self.peers), Blocks::even(output(&mut all), self.peers));
        self.run(Kind::Alltoall, Call::Alltoall { send: Some(send), receive }).map(|()| all)
    }

    pub fn alltoallv<T: Plain>(&self, blocks: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let lens: Vec<u64> = blocks.iter().map(|block| block.len() as u64).collect();
        let send = Some(Blocks::listed(blocks.iter().map(|block| input(block).into()).collect()));
        self.receive_lists(Kind::Alltoallv, &self.alltoall(&lens)?, |receive| Call::Alltoall { send, receive })
    }

    fn receive_lists<T: Plain>(
        &self,
        kind: Kind,
        lens: &[u64],
        call: impl FnOnce(Blocks) -> Call,
    ) -> Result<Vec<Vec<T>>> {
        let mut lists: Vec<Vec<T>> = lens.iter().map(|len| vec![T::new_zeroed(); *len as usize]).collect();
        let receive = Blocks::listed(lists.iter_mut().map(|list| output(list).into()).collect());
        self.run(kind, call(receive)).map(|()| lists)
    }

    /// `combine` must commute.
    pub fn allreduce(&self, values: &mut [i64], combine: fn(i64, i64) -> i64) -> Result {
        let by = Reducer::user(size_of::<i64>(), true, move |input, inout| {
            for (left, right) in input.as_chunks().0.iter().zip(inout.as_chunks_mut().0) {
                *right = combine(i64::from_ne_bytes(*left), i64::from_ne_bytes(*right)).to_ne_bytes();
            }
        });
        let buffer = Buffer::from(output(values));
        self.run(Kind::Allreduce, Call::Allreduce { send: buffer.clone(), receive: buffer, by })
    }

    /// Gives every rank of one group the error of the lowest that has one.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let mut failed = [if result.is_err() { self.rank.into() } else { i64::MAX }];
        self.allreduce(&mut failed, i64::min)?;
        let Ok(root) = u32::try_from(failed[0]) else { return result };
        let (mut code, text) =
            result.as_ref().err().map_or(([0], String::new()), |error| ([error.code().0], error.to_string()));
        self.bcast(root, &mut code)?;
        let text = self.bcast_vec(root, text.into_bytes())?;
        if root == self.rank {
            return result;
        }
        Err(Error::with_code(ErrorCode(code[0]), format_args!("on rank {root}: {}", String::from_utf8_lossy(&text))))
    }
}
