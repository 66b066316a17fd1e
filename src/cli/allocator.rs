//! How much freed memory the allocator keeps.
//!
//! Fresh memory comes from the kernel a page at a time, which can take a quarter of a run, so large
//! blocks are worth reusing. But left to itself, glibc keeps up to 64 MB of them for each thread.

/// Has each thread keep only blocks that together are a small share of `max_memory`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn keep_within(max_memory: u64) {
    /// The bounds on the largest block that is kept: glibc's default, and what it allows on 64 bits.
    const BYTES: [u64; 2] = [128 << 10, 32 << 20];
    static SET: std::sync::Once = std::sync::Once::new();
    SET.call_once(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        let largest = (max_memory / (32 * threads)).clamp(BYTES[0], BYTES[1]) as i32;
        // SAFETY: `mallopt` takes the allocator's lock, and ignores a value that it cannot use.
        #[allow(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, largest);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 4 * largest);
        }
    });
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn keep_within(_: u64) {}
