//! MPI's objects and rules.
