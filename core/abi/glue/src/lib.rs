//! Converts between a C ABI and the engine, for any face.
