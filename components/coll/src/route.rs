//! Where a rank's blocks go and come from, in each collective that exchanges blocks.

use weft_plugin_api::Buffer;

use crate::circle::Circle;
use crate::shm::{Exchange, Readers, Session};
use crate::side::Side;
use crate::{Blocks, Graph, Kind};

#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    /// None for a route that keeps off the boards.
    readers: Option<Readers>,
    pub send: Side<'a>,
    pub receive: Side<'a>,
}

impl<'a> Route<'a> {
    #[inline(always)]
    pub fn gather(own: Option<&'a Buffer>, all: Option<&'a Blocks>, root: usize) -> Self {
        Self { readers: Some(Readers::OfOneBlock), send: Side::one(root, own), receive: Side::all(all) }
    }

    #[inline(always)]
    pub fn scatter(all: Option<&'a Blocks>, own: Option<&'a Buffer>, root: usize) -> Self {
        Self { readers: Some(Readers::All), send: Side::all(all), receive: Side::one(root, own) }
    }

    #[inline(always)]
    pub fn alltoall(send: &'a Blocks, receive: &'a Blocks) -> Self {
        Self { readers: Some(Readers::All), send: Side::All(send), receive: Side::All(receive) }
    }

    #[inline(always)]
    pub fn along(graph: &'a Graph, kind: Kind, send: &'a Blocks, receive: &'a Blocks) -> Self {
        let gathers = matches!(kind, Kind::NeighborAllgather | Kind::NeighborAllgatherv);
        Self {
            readers: graph.is_connected.then_some(if gathers { Readers::OfOneBlock } else { Readers::Neighbours }),
            send: Side::Along(&graph.outgoing, send),
            receive: Side::Along(&graph.incoming, receive),
        }
    }

    /// There is none without boards, or if all ranks know that every block, of `len` bytes, is too long for them.
    #[inline(always)]
    pub fn on_boards(self, circle: Circle<'a>, len: Option<usize>) -> Option<Exchange<'a>> {
        let exchange = Exchange::new(Session::of(circle)?, self.readers?, self.send, self.receive)?;
        len.is_none_or(|len| len <= exchange.limit()).then_some(exchange)
    }
}
