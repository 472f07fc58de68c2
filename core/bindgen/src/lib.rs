//! The API table, and what is generated from it: `mpi.h`, each face's exports and constants, and the misuse tests.
//!
//! Everything here makes text at build time. README.md describes the table's language.

mod c;
mod codecs;
pub mod constants;
mod exports;
pub mod family;
pub mod fortran;
mod inputs;
pub mod kind;
mod outputs;
mod parse;
mod shortcut;
pub mod table;

pub use c::header;
pub use exports::build_face;
