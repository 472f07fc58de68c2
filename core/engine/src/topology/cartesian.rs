//! Grids, with ranks in row-major order.

use super::{Neighbours, Shape, Topology, create};
use crate::args::Array;
use crate::{Class, Comm, Handle, Process, Rank, Result};

#[derive(Clone, Copy)]
struct Axis {
    len: u32,
    periodic: bool,
    /// The difference in rank between neighbours along it.
    stride: u32,
}

impl Axis {
    fn coordinate(self, rank: u32) -> u32 {
        rank / self.stride % self.len
    }

    /// Brings a coordinate into the grid, if the axis wraps round.
    fn wrap(self, coordinate: i64) -> Option<u32> {
        let inside = coordinate.rem_euclid(self.len.into());
        (self.periodic || inside == coordinate).then_some(inside as u32)
    }

    fn shift(self, rank: u32, by: i64) -> Rank {
        let here = self.coordinate(rank);
        self.wrap(i64::from(here) + by)
            .map_or(Rank::NULL, |there| (rank - here * self.stride + there * self.stride).into())
    }
}

pub(super) struct Grid {
    axes: Vec<Axis>,
    size: u32,
}

impl Grid {
    fn new(axes: impl DoubleEndedIterator<Item = (u32, bool)>) -> Self {
        let mut grid = Self { axes: Vec::new(), size: 1 };
        for (len, periodic) in axes.rev() {
            grid.axes.push(Axis { len, periodic, stride: grid.size });
            grid.size = grid.size.saturating_mul(len);
        }
        grid.axes.reverse();
        grid
    }

    fn within(comm: &Comm, dims: &[i32], periods: &[bool]) -> Result<Self> {
        comm.check_intra()?;
        for (index, len) in dims.iter().enumerate() {
            ensure!(*len > 0, Dims, "dims[{index}] is {len}, but a dimension needs at least one process");
        }
        let grid = Self::new(dims.iter().zip(periods).map(|(len, periodic)| (*len as u32, *periodic)));
        ensure!(
            grid.size <= comm.size(),
            Arg,
            "a grid of {dims:?} needs more than the {} ranks of {}",
            comm.size(),
            comm.describe()
        );
        Ok(grid)
    }

    fn of(comm: &Comm) -> Result<&Self> {
        match comm.shape() {
            Some(Shape::Cartesian(grid)) => Ok(grid),
            _ => Err(comm.lacks_topology("Cartesian ")),
        }
    }

    fn coordinates(&self, rank: u32) -> Vec<u32> {
        self.axes.iter().map(|axis| axis.coordinate(rank)).collect()
    }

    fn seen_from(self, rank: u32) -> Topology {
        let sources: Vec<Rank> =
            self.axes.iter().flat_map(|axis| [axis.shift(rank, -1), axis.shift(rank, 1)]).collect();
        Topology {
            neighbours: Neighbours { destinations: sources.clone(), sources, in_pairs: true, are_connected: true },
            shape: Shape::Cartesian(self),
        }
    }
}

pub fn cart_create(mpi: &Process, comm: &Comm, dims: &[i32], periods: &[bool], _reorder: bool) -> Result<Handle<Comm>> {
    let grid = Grid::within(comm, dims, periods)?;
    create(mpi, comm, comm.group().prefix(grid.size), |rank| grid.seen_from(rank))
}

pub fn cart_map(_: &Process, comm: &Comm, dims: &[i32], periods: &[bool]) -> Result<Rank> {
    Ok((comm.rank() < Grid::within(comm, dims, periods)?.size).then_some(comm.rank()).into())
}

pub fn cart_sub(mpi: &Process, comm: &Comm, remain: Array<'_, bool>) -> Result<Handle<Comm>> {
    let whole = Grid::of(comm)?;
    let remain = remain(whole.axes.len())?;
    let kept: Vec<Axis> =
        whole.axes.iter().zip(remain).filter_map(|(axis, remains)| remains.then_some(*axis)).collect();
    let part = Grid::new(kept.iter().map(|axis| (axis.len, axis.periodic)));
    let corner = comm.rank() - kept.iter().map(|axis| axis.coordinate(comm.rank()) * axis.stride).sum::<u32>();
    let in_whole =
        |rank| corner + part.axes.iter().zip(&kept).map(|(new, old)| new.coordinate(rank) * old.stride).sum::<u32>();
    let group = comm.group().select((0..part.size).map(in_whole));
    create(mpi, comm, group, |rank| part.seen_from(rank))
}

pub fn cartdim_get(_: &Process, comm: &Comm) -> Result<usize> {
    Ok(Grid::of(comm)?.axes.len())
}

pub fn cart_get(_: &Process, comm: &Comm) -> Result<(Vec<u32>, Vec<bool>, Vec<u32>)> {
    let grid = Grid::of(comm)?;
    let (dims, periods) = grid.axes.iter().map(|axis| (axis.len, axis.periodic)).unzip();
    Ok((dims, periods, grid.coordinates(comm.rank())))
}

pub fn cart_coords(_: &Process, comm: &Comm, rank: Rank) -> Result<Vec<u32>> {
    Ok(Grid::of(comm)?.coordinates(comm.check_rank(rank, "rank", Class::Rank)?))
}

pub fn cart_rank(_: &Process, comm: &Comm, coords: Array<'_, i32>) -> Result<Rank> {
    let grid = Grid::of(comm)?;
    let mut rank = 0;
    for (index, (axis, given)) in grid.axes.iter().zip(coords(grid.axes.len())?).enumerate() {
        let Some(coordinate) = axis.wrap(given.into()) else {
            fail!(Arg, "coords[{index}] is {given}, but that dimension is not periodic and has length {}", axis.len);
        };
        rank += coordinate * axis.stride;
    }
    Ok(rank.into())
}

pub fn cart_shift(_: &Process, comm: &Comm, direction: i32, disp: i32) -> Result<(Rank, Rank)> {
    let axes = &Grid::of(comm)?.axes;
    ensure!(!axes.is_empty(), Topology, "{} is a grid of no dimensions", comm.describe());
    let Some(axis) = axes.get(direction as usize) else {
        fail!(Arg, "direction is {direction}, but the grid has {} dimensions", axes.len());
    };
    Ok((axis.shift(comm.rank(), -i64::from(disp)), axis.shift(comm.rank(), disp.into())))
}
