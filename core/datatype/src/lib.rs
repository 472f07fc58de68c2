//! Type trees, the cursor that walks them, and copy and reduction kernels.
