//! Error classes, codes and handlers.

mod class;
mod codes;
mod handler;

pub use class::{Class, ErrorCode};
pub(crate) use codes::Codes;
pub use codes::{add_class, add_code, add_string, class, remove_class, remove_code, remove_string, string};
pub(crate) use handler::Duty;
pub(crate) use handler::define;
pub use handler::{
    Errhandler, ErrorCallback, Handled, Handling, Scope, Subject, call_handler, create_handler, file_handling,
    free_handler, get_handler, set_handler,
};
