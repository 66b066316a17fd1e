//! Differential entropy: of stated densities, of samples, and along a rotation.
