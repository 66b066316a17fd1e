//! The `ica` binary.

fn main() -> std::process::ExitCode {
    ica::cli::main()
}
