//! Message matching and the eager and rendezvous protocols.
