//! Reading and writing recordings, one module a format.
