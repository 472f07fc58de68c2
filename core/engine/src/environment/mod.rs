//! The world model and the process's surroundings.

use crate::{Errhandler, Handle};

pub(crate) fn initial_handler() -> Handle<Errhandler> {
    Errhandler::FATAL
}
