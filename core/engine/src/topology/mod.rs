//! Virtual topologies.

/// A communicator's duplicates share it.
pub enum Topology {}
