//! The transport from a process to itself.
