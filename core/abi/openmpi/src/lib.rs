//! The ABI of Open MPI 3 to 5, `libmpi.so.40`. A predefined handle is the address of an exported object.

mod cxx;
mod objects;

use std::ffi::CStr;

use weft_abi_glue::prelude::Face;

weft_abi_glue::include_face!();
weft_abi_glue::export_attribute_copiers!(
    copies: true, OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN
);
weft_abi_glue::export_attribute_copiers!(
    copies: false,
    OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN
);

macro_rules! export_attribute_deleters {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(_object: isize, _key: i32, _value: usize, _state: usize) -> i32 {
            0
        }
    )*};
}
export_attribute_deleters!(
    OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN
);

pub struct Abi;

impl Face for Abi {
    const TITLE: &CStr = c"Open MPI's";
    const IN_PLACE: usize = 1;
    const BUFFER_AUTOMATIC: usize = 4;
    const STATUS_IGNORE: usize = 0;
    const UNWEIGHTED: usize = 2;
    const WEIGHTS_EMPTY: usize = 3;
    const ALL_HANDLES: i64 = -1;

    fn prepare() {
        generated::for_each_object(&mut objects::register);
        cxx::construct_objects();
    }
}
