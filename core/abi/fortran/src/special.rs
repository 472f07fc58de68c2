//! The variables whose addresses have a meaning of their own, such as `MPI_IN_PLACE`, under every family's names.
//!
//! A program defines them too, as common blocks, and its definition takes the place of ours. So each has exactly
//! the size that programs give it.
#![allow(non_upper_case_globals)]

/// What differs between the faces.
#[repr(C)]
pub struct Face {
    pub in_place: usize,
    pub buffer_automatic: usize,
    pub status_ignore: usize,
    pub unweighted: usize,
    pub weights_empty: usize,
    pub cart: i32,
    pub graph: i32,
    /// Whether a C handle is a pointer. MPICH's are Fortran's own integers, but for files, which come in no arrays.
    pub wide_handles: bool,
}

unsafe extern "C" {
    #[link_name = "weft_fortran_face"]
    pub safe static FACE: Face;
}

/// Weft's own common block. `mpif.h` gives its layout.
#[repr(C, align(64))]
pub struct Block([u8; 128]);

#[unsafe(no_mangle)]
pub static mut weft_special_: Block = Block([0; 128]);

macro_rules! variables {
    ($($name:ident: $bytes:literal,)*) => {$(
        #[unsafe(no_mangle)]
        pub static mut $name: [u8; $bytes] = [0; $bytes];
    )*};
}

variables! {
    mpipriv1_: 28, mpipriv2_: 24, mpiprivc_: 2, mpifcmb5_: 4, mpifcmb9_: 4, mpifcmba_: 4,
    MPIR_F08_MPI_BOTTOM: 4, MPIR_F08_MPI_IN_PLACE: 4,
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: 20, MPIR_F08_MPI_STATUSES_IGNORE_OBJ: 20,
    __mpi_f08_link_constants_MOD_mpi_argv_null: 1, __mpi_f08_link_constants_MOD_mpi_argvs_null: 1,
    __mpi_f08_link_constants_MOD_mpi_buffer_automatic: 4, __mpi_f08_link_constants_MOD_mpi_errcodes_ignore: 4,
    __mpi_f08_link_constants_MOD_mpi_unweighted: 4, __mpi_f08_link_constants_MOD_mpi_weights_empty: 4,
    mpi_fortran_bottom_: 4, mpi_fortran_in_place_: 4, mpi_fortran_argv_null_: 1, mpi_fortran_argvs_null_: 1,
    mpi_fortran_errcodes_ignore_: 4, mpi_fortran_status_ignore_: 24, mpi_fortran_statuses_ignore_: 24,
    mpi_fortran_unweighted_: 4, mpi_fortran_weights_empty_: 4,
}

/// The address of a variable, or of a byte within it.
macro_rules! at {
    ($name:ident $(+ $offset:literal)?) => { &raw const $name as usize $(+ $offset)? };
}

/// Whether an address is any of these.
macro_rules! is {
    ($address:ident, $($name:ident $(+ $offset:literal)?),*) => { $(($address == at!($name $(+ $offset)?)))|* };
}

/// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE` of `mpif.h`, and then of `mpi_f08`, by the number of the family.
pub fn status_variables(family: usize) -> [usize; 4] {
    let [one, many] = match family {
        0 => [at!(weft_special_), at!(weft_special_ + 32)],
        1 => {
            let (one, many) = (at!(MPIR_F08_MPI_STATUS_IGNORE_OBJ), at!(MPIR_F08_MPI_STATUSES_IGNORE_OBJ));
            return [at!(mpipriv1_ + 8), at!(mpipriv2_), one, many];
        }
        _ => [at!(mpi_fortran_status_ignore_), at!(mpi_fortran_statuses_ignore_)],
    };
    [one, many, one, many]
}

#[inline(always)]
pub fn buffer(address: usize) -> usize {
    if is!(address, weft_special_ + 64, mpipriv1_, MPIR_F08_MPI_BOTTOM, mpi_fortran_bottom_) { 0 } else { address }
}

#[inline(always)]
pub fn buffer_or_in_place(address: usize) -> usize {
    let in_place = is!(address, weft_special_ + 68, mpipriv1_ + 4, MPIR_F08_MPI_IN_PLACE, mpi_fortran_in_place_);
    if in_place { FACE.in_place } else { buffer(address) }
}

pub fn buffer_or_automatic(address: usize) -> usize {
    let automatic = is!(address, weft_special_ + 72, mpifcmba_, __mpi_f08_link_constants_MOD_mpi_buffer_automatic);
    if automatic { FACE.buffer_automatic } else { address }
}

/// Makes a detached `MPI_BUFFER_AUTOMATIC` the address of Fortran's variable. Open MPI has none.
pub unsafe fn name_automatic(address: usize) {
    let detached = &mut *(address as *mut usize);
    if *detached == FACE.buffer_automatic {
        let of_mpich = at!(__mpi_f08_link_constants_MOD_mpi_buffer_automatic);
        *detached = if FACE.wide_handles { at!(weft_special_ + 72) } else { of_mpich };
    }
}

/// Programs mix the two up, and the other MPIs let them.
pub fn status(address: usize) -> usize {
    let one = is!(address, weft_special_, mpipriv1_ + 8, MPIR_F08_MPI_STATUS_IGNORE_OBJ, mpi_fortran_status_ignore_);
    let many =
        is!(address, weft_special_ + 32, mpipriv2_, MPIR_F08_MPI_STATUSES_IGNORE_OBJ, mpi_fortran_statuses_ignore_);
    if one | many { FACE.status_ignore } else { address }
}

pub fn error_codes(address: usize) -> usize {
    let ignored = is!(address, weft_special_ + 76, mpipriv2_ + 20, mpi_fortran_errcodes_ignore_)
        | is!(address, __mpi_f08_link_constants_MOD_mpi_errcodes_ignore);
    if ignored { 0 } else { address }
}

pub fn weights(address: usize) -> usize {
    let unweighted = is!(address, weft_special_ + 80, mpifcmb5_, mpi_fortran_unweighted_)
        | is!(address, __mpi_f08_link_constants_MOD_mpi_unweighted);
    let empty = is!(address, weft_special_ + 84, mpifcmb9_, mpi_fortran_weights_empty_)
        | is!(address, __mpi_f08_link_constants_MOD_mpi_weights_empty);
    if unweighted {
        FACE.unweighted
    } else if empty {
        FACE.weights_empty
    } else {
        address
    }
}

/// `MPI_ARGV_NULL` or `MPI_ARGVS_NULL`.
pub fn is_no_arguments(address: usize) -> bool {
    is!(address, weft_special_ + 88, weft_special_ + 89, mpiprivc_, mpiprivc_ + 1)
        | is!(address, __mpi_f08_link_constants_MOD_mpi_argv_null, __mpi_f08_link_constants_MOD_mpi_argvs_null)
        | is!(address, mpi_fortran_argv_null_, mpi_fortran_argvs_null_)
}
