//! The API table, and what is generated from it.
