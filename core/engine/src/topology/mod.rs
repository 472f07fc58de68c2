//! Virtual topologies. Ranks are never reordered, so a grid's communicator is made without communication.

mod cartesian;
mod dims;
mod distributed;
mod graph;
mod reach;

use std::rc::Rc;

pub use cartesian::{cart_coords, cart_create, cart_get, cart_map, cart_rank, cart_shift, cart_sub, cartdim_get};
pub use dims::dims_create;
pub use distributed::{
    dist_graph_create, dist_graph_create_adjacent, dist_graph_neighbors, dist_graph_neighbors_count,
};
pub use graph::{graph_create, graph_get, graph_map, graph_neighbors, graph_neighbors_count, graphdims_get};

use crate::{Class, Comm, Error, Group, Handle, Process, Rank, Result, comm};

crate::constants! {
    pub enum TopologyKind: Topology {
        Cart = 211,
        Graph = 212,
        DistGraph = 213,
    }
}

/// A communicator's duplicates share it.
pub struct Topology {
    shape: Shape,
    pub(crate) neighbours: Neighbours,
}

enum Shape {
    Cartesian(cartesian::Grid),
    Graph(graph::Graph),
    Distributed(Option<distributed::Weights>),
}

/// This rank's neighbours, in the order of a neighbourhood collective's blocks. Some may be `MPI_PROC_NULL`.
pub(crate) struct Neighbours {
    pub sources: Vec<Rank>,
    pub destinations: Vec<Rank>,
    /// Whether they are the lower and the upper neighbour in each dimension.
    pub in_pairs: bool,
    /// Whether a path is known to lead from every rank to every other.
    pub are_connected: bool,
}

impl Comm {
    pub(crate) fn neighbours(&self) -> Result<&Neighbours> {
        self.topology.get().map(|topology| &topology.neighbours).ok_or_else(|| self.lacks_topology(""))
    }

    fn shape(&self) -> Option<&Shape> {
        self.topology.get().map(|topology| &topology.shape)
    }

    #[cold]
    fn lacks_topology(&self, kind: &str) -> Error {
        Error::new(Class::Topology, format_args!("{} has no {kind}topology", self.describe()))
    }
}

/// A child of `parent` for the members of `group`, each of which describes its own view of the topology.
fn create(
    mpi: &Process,
    parent: &Comm,
    group: Rc<Group>,
    describe: impl FnOnce(u32) -> Topology,
) -> Result<Handle<Comm>> {
    let child = parent.subset(group);
    if let Some(child) = &child {
        child.topology.get_or_init(|| Rc::new(describe(child.rank())));
    }
    comm::hand_out(mpi, child)
}

pub fn topo_test(_: &Process, comm: &Comm) -> Result<Option<TopologyKind>> {
    Ok(comm.shape().map(|shape| match shape {
        Shape::Cartesian(_) => TopologyKind::Cart,
        Shape::Graph(_) => TopologyKind::Graph,
        Shape::Distributed(_) => TopologyKind::DistGraph,
    }))
}
