//! FastICA for microcontrollers and desktops alike.
