//! File access for MPI-IO.
