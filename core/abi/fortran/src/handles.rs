//! Handles and indices.
//!
//! A C handle is held as an `isize`. MPICH's are 32 bits, which are the low half of a register and of a variable.

use smallvec::SmallVec;

use crate::generated::c::*;
use crate::special::FACE;

const _: () = assert!(cfg!(target_endian = "little"));

pub type ToC = unsafe extern "C-unwind" fn(i32) -> isize;
pub type ToFortran = unsafe extern "C-unwind" fn(isize) -> i32;

/// Fortran's array of handles as C wants it.
pub struct Handles {
    fortran: *mut i32,
    /// Empty where C's handles are Fortran's.
    converted: SmallVec<[isize; 16]>,
}

impl Handles {
    /// Without `to_c`, it is an output.
    #[inline]
    pub unsafe fn new(fortran: usize, len: impl FnOnce() -> i64, to_c: Option<ToC>) -> Self {
        let (fortran, len) = (fortran as *mut i32, if FACE.wide_handles { len().max(0) as usize } else { 0 });
        Self { fortran, converted: (0..len).map(|at| to_c.map_or(0, |to_c| to_c(*fortran.add(at)))).collect() }
    }

    #[inline]
    pub fn address(&mut self) -> usize {
        if FACE.wide_handles { self.converted.as_mut_ptr() as usize } else { self.fortran as usize }
    }

    #[inline]
    pub unsafe fn store(&self, to_fortran: ToFortran) {
        for (at, &handle) in self.converted.iter().enumerate() {
            store_handle(self.fortran.add(at) as usize, handle, to_fortran);
        }
    }
}

/// Stores an output, unless the call left it at 0.
#[inline(always)]
pub unsafe fn store_handle(address: usize, handle: isize, to_fortran: ToFortran) {
    if handle != 0 {
        *(address as *mut i32) = to_fortran(handle);
    }
}

/// In MPICH's Fortran, each predefined key is one more than in its C.
pub fn keyval(key: i32) -> i32 {
    let predefined = !FACE.wide_handles && matches!(key & !0xe, 0x6440_0000 | 0x6600_0000);
    key - i32::from(predefined)
}

/// Makes `count` indices count from 1. `MPI_UNDEFINED` stays, and so does everything after a `count` of it.
pub unsafe fn count_from_one(indices: usize, count: i32) {
    for at in 0..count.max(0) as usize {
        let index = &mut *(indices as *mut i32).add(at);
        *index += i32::from(*index >= 0);
    }
}

/// The integer that a query of C's stores.
pub fn answer(query: impl FnOnce(usize) -> i32) -> i32 {
    let mut value = 0;
    query(&raw mut value as usize);
    value
}

/// How many blocks an all-to-all has.
pub unsafe fn peers(comm: usize) -> i64 {
    let comm = PMPI_Comm_f2c(*(comm as *const i32));
    let size =
        if answer(|flag| PMPI_Comm_test_inter(comm, flag)) != 0 { PMPI_Comm_remote_size } else { PMPI_Comm_size };
    answer(|out| size(comm, out)).into()
}

/// How many sources and destinations a neighbourhood has.
pub unsafe fn neighbours(comm: usize) -> [i64; 2] {
    let comm = PMPI_Comm_f2c(*(comm as *const i32));
    let topology = answer(|kind| PMPI_Topo_test(comm, kind));
    let mut degrees = [0; 3];
    if topology == FACE.cart {
        degrees = [2 * answer(|out| PMPI_Cartdim_get(comm, out)); 3];
    } else if topology == FACE.graph {
        degrees = [answer(|out| PMPI_Graph_neighbors_count(comm, answer(|out| PMPI_Comm_rank(comm, out)), out)); 3];
    } else if topology >= 0 {
        let [sources, destinations, weighted] = degrees.each_mut().map(|place| &raw mut *place as usize);
        PMPI_Dist_graph_neighbors_count(comm, sources, destinations, weighted);
    }
    [degrees[0].into(), degrees[1].into()]
}
