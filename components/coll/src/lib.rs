//! Collective algorithms.
