//! The lock, the open transports and the progress loop of one MPI instance.
