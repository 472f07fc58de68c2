//! Programs that were built against other MPIs, on Weft's faces.

mod applications;
mod behaviour;
mod fortran;
mod headers;
mod misuse;
mod peer;
mod redirection;
