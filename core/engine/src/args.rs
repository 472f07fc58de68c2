//! How plain arguments become the engine's types.
