//! Programs that were built against other MPIs, on Weft's faces.

mod behaviour;
mod headers;
mod misuse;
mod peer;
mod redirection;
