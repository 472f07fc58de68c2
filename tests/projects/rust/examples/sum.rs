//! Rust's `mpi` crate, which finds Weft through `mpicc`.

use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};

fn main() {
    let universe = mpi::initialize().expect("MPI starts");
    let (world, mut sum) = (universe.world(), 0);
    world.all_reduce_into(&world.rank(), &mut sum, SystemOperation::sum());
    println!("{} ranks sum to {sum} on {}", world.size(), mpi::environment::library_version().expect("it is text"));
}
