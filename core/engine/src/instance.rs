//! What lives from the first init to the last finalize.

use crate::{collective, dynamic, file, window};

pub struct Instance {
    pub collective: collective::State,
    pub window: window::State,
    pub file: file::State,
    pub dynamic: dynamic::State,
}
