//! Parameters, discovery, selection and the ordered lifecycle of components.
