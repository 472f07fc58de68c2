//! The interface of file components.
