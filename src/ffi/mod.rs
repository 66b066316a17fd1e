//! The C functions of `embedded/include/tiny_ica.h`, which documents them.
//!
//! Their safety contract is C's usual one: a pointer that is not null points to as many values as
//! the header says, and nothing else changes them during the call.
//!
//! Only [`tiny_ica_init`] names `malloc` and `free`. A linker that drops unused functions therefore
//! leaves the allocator out of firmware that brings its own workspace.

#![allow(unsafe_code)]

mod arguments;
mod status;
#[cfg(test)]
mod tests;

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::{ptr, slice};

use crate::engine::Ica;
use status::Status;

/// Marks a handle as initialised. Zeros and stack litter are unlikely to spell it.
const LIVE: usize = 0x1CA0_F17E;

unsafe extern "C" {
    fn malloc(size: usize) -> *mut c_void;
    fn free(pointer: *mut c_void);
}

/// `tiny_ica_t`.
#[repr(C)]
pub struct Handle {
    num_obs: c_int,
    num_sources: c_int,
    iterations: c_int,
    mean: *const f32,
    unmixing_matrix: *const f32,
    mixing_matrix: *const f32,
    whitening_matrix: *const f32,
    // The header declares the rest as `void *state[PRIVATE_WORDS]`.
    tag: usize,
    workspace: *mut [f32],
    release: Option<unsafe extern "C" fn(*mut c_void)>,
    /// Borrows `workspace`, for as long as `tag` is [`LIVE`].
    ica: MaybeUninit<Ica<'static>>,
}

const PRIVATE_WORDS: usize = 20;
const _: () = assert!(
    size_of::<Handle>() - core::mem::offset_of!(Handle, tag) <= PRIVATE_WORDS * size_of::<usize>()
        && align_of::<Handle>() == align_of::<usize>()
);

impl Handle {
    const EMPTY: Self = Self {
        num_obs: 0,
        num_sources: 0,
        iterations: 0,
        mean: ptr::null(),
        unmixing_matrix: ptr::null(),
        mixing_matrix: ptr::null(),
        whitening_matrix: ptr::null(),
        tag: 0,
        workspace: ptr::slice_from_raw_parts_mut(ptr::null_mut(), 0),
        release: None,
        ica: MaybeUninit::uninit(),
    };

    /// Empties `handle` without reading it, so that it is safe to use after a failed init.
    unsafe fn clear(handle: *mut Self) -> Result<(), Status> {
        arguments::pointer(handle)?;
        // SAFETY: the caller's pointer, neither null nor misaligned.
        unsafe { handle.write(Self::EMPTY) };
        Ok(())
    }

    /// Checks that `handle` points to an initialised handle.
    unsafe fn check(handle: *const Self) -> Result<(), Status> {
        arguments::pointer(handle)?;
        // SAFETY: as in `clear`.
        if unsafe { (*handle).tag } == LIVE {
            Ok(())
        } else {
            Err(Status::NotInitialized)
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tiny_ica_workspace_size(num_obs: c_int, num_sources: c_int) -> usize {
    arguments::shape(num_obs, num_sources).map_or(0, |(channels, sources)| {
        Ica::workspace_len(channels, sources) * size_of::<f32>()
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tiny_ica_init_static(
    handle: *mut Handle,
    num_obs: c_int,
    num_sources: c_int,
    workspace: *mut c_void,
    workspace_size: usize,
) -> Status {
    Status::of(|| {
        // SAFETY: the caller's contract.
        unsafe { Handle::clear(handle)? };
        let (channels, sources) = arguments::shape(num_obs, num_sources)?;
        let start = workspace.cast::<f32>();
        arguments::pointer(start)?;
        let length =
            (workspace_size / size_of::<f32>()).min(Ica::fastest_workspace_len(channels, sources));
        // SAFETY: the caller lends these bytes until `tiny_ica_deinit`. They may be uninitialised.
        let values = unsafe {
            start.write_bytes(0, length);
            slice::from_raw_parts_mut(start, length)
        };
        let live = Handle {
            num_obs,
            num_sources,
            tag: LIVE,
            workspace: ptr::slice_from_raw_parts_mut(start, length),
            ica: MaybeUninit::new(Ica::new(channels, sources, values)?),
            ..Handle::EMPTY
        };
        // SAFETY: `clear` checked the pointer.
        unsafe { handle.write(live) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tiny_ica_init(
    handle: *mut Handle,
    num_obs: c_int,
    num_sources: c_int,
) -> Status {
    Status::of(|| {
        // SAFETY: the caller's contract.
        unsafe { Handle::clear(handle)? };
        let (channels, sources) = arguments::shape(num_obs, num_sources)?;
        // Memory is the scarce thing on a microcontroller, and time elsewhere.
        let length = if cfg!(any(target_os = "none", target_os = "espidf")) {
            Ica::workspace_len(channels, sources)
        } else {
            Ica::fastest_workspace_len(channels, sources)
        };
        let size = length * size_of::<f32>();
        // SAFETY: `malloc` takes any size.
        let workspace = unsafe { malloc(size) };
        if workspace.is_null() {
            return Err(Status::NoMemory);
        }
        // SAFETY: the handle is checked, and `malloc` gave `size` bytes, aligned for any type.
        unsafe {
            tiny_ica_init_static(handle, num_obs, num_sources, workspace, size).result()?;
            (*handle).release = Some(free);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tiny_ica_fit(
    handle: *mut Handle,
    mixed_signals: *const f32,
    num_samples: c_int,
    algorithm: c_int,
    nonlinearity: c_int,
    max_iter: c_int,
    tolerance: f32,
) -> Status {
    Status::of(|| {
        // SAFETY: the caller's contract.
        let handle = unsafe { Handle::check(handle).map(|()| &mut *handle)? };
        let mixed = arguments::signals(mixed_signals, handle.num_obs, num_samples)?;
        arguments::apart(mixed, handle.workspace)?;
        let settings = arguments::settings(algorithm, nonlinearity, max_iter, tolerance)?;
        // SAFETY: the handle is live, and the samples lie outside its workspace.
        let (ica, mixed) = unsafe { (handle.ica.assume_init_mut(), &*mixed) };
        let outcome = ica.fit(mixed, &settings);
        handle.iterations = ica.iterations() as c_int;
        handle.mean = ica.mean().map_or(ptr::null(), <[f32]>::as_ptr);
        handle.unmixing_matrix = ica.unmixing().map_or(ptr::null(), <[f32]>::as_ptr);
        handle.mixing_matrix = ica.mixing().map_or(ptr::null(), <[f32]>::as_ptr);
        handle.whitening_matrix = ica.whitening().map_or(ptr::null(), <[f32]>::as_ptr);
        Ok(outcome?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tiny_ica_transform(
    handle: *const Handle,
    mixed_signals: *const f32,
    num_samples: c_int,
    separated_sources: *mut f32,
) -> Status {
    Status::of(|| {
        // SAFETY: the caller's contract.
        let handle = unsafe { Handle::check(handle).map(|()| &*handle)? };
        let mixed = arguments::signals(mixed_signals, handle.num_obs, num_samples)?;
        let separated = arguments::signals(separated_sources, handle.num_sources, num_samples)?;
        arguments::apart(mixed, separated)?;
        arguments::apart(mixed, handle.workspace)?;
        arguments::apart(separated, handle.workspace)?;
        // SAFETY: the handle is live, and the three arrays are apart.
        Ok(unsafe {
            handle
                .ica
                .assume_init_ref()
                .transform(&*mixed, &mut *separated)
        }?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tiny_ica_deinit(handle: *mut Handle) -> Status {
    // SAFETY: the caller's contract. Only `tiny_ica_init` sets `release`, to match its `malloc`.
    Status::of(|| unsafe {
        if Handle::check(handle).is_ok()
            && let Some(release) = (*handle).release
        {
            release((*handle).workspace.cast());
        }
        Handle::clear(handle)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn tiny_ica_separate_f32(
    mixed_signals: *const f32,
    num_obs: c_int,
    num_samples: c_int,
    num_sources: c_int,
    separated_sources: *mut f32,
    algorithm: c_int,
    nonlinearity: c_int,
    max_iter: c_int,
    tolerance: f32,
) -> Status {
    // SAFETY: the handle is our own, and the rest is the caller's contract.
    Status::of(|| unsafe {
        // A faulty output is refused before the work of a fit.
        arguments::pointer(separated_sources)?;
        let mut handle = Handle::EMPTY;
        let handle = &raw mut handle;
        tiny_ica_init(handle, num_obs, num_sources).result()?;
        let fit = tiny_ica_fit(
            handle,
            mixed_signals,
            num_samples,
            algorithm,
            nonlinearity,
            max_iter,
            tolerance,
        );
        let transform = match fit {
            Status::Ok | Status::NotConverged => {
                tiny_ica_transform(handle, mixed_signals, num_samples, separated_sources)
            }
            failure => failure,
        };
        tiny_ica_deinit(handle);
        transform.result().and(fit.result())
    })
}

/// Arguments are checked before use, so only a fault in the library leads here. It raises the
/// processor's own fault, because newlib's `abort` would bring in the allocator.
#[cfg(target_os = "none")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    loop {
        #[cfg(any(target_arch = "arm", target_arch = "aarch64"))]
        // SAFETY: an undefined instruction touches no memory.
        unsafe {
            core::arch::asm!("udf #0");
        }
        core::hint::spin_loop();
    }
}
