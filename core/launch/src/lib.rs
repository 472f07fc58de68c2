//! The launcher behind mpirun.
