//! The command line: one file a subcommand. Only this module prints.

mod advice;
mod allocator;
mod batch;
mod clean;
mod console;
mod entropy;
mod exhibit;
mod export;
mod fit;

mod fitting;
mod input;
mod inspect;
mod landscape;
mod output;
mod page;
mod plan;
mod plot;
mod separate;
mod stated;
mod suggestion;
mod summary;
mod transform;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use console::Console;

const EXAMPLES: &str = "\
Examples:
  ica separate mix.wav -o out/
  ica fit calibration.csv -o model.json
  ica transform -m model.json take2.csv -o sources.csv
  ica clean rec.edf -o clean.edf

Exit status: 0 done, 1 failed, 2 wrong usage, 3 doubtful result under --strict.";

/// Separate a multichannel recording into its independent sources.
#[derive(Parser)]
#[command(
    name = "ica",
    version,
    max_term_width = 100,
    after_long_help = EXAMPLES,
    disable_help_subcommand = true
)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print only warnings and errors
    #[arg(short, long, global = true, help_heading = "General")]
    quiet: bool,

    /// Threads to use [default: all cores]
    #[arg(
        long,
        global = true,
        value_name = "N",
        help_heading = "General",
        hide_short_help = true
    )]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Separate(separate::Separate),
    Fit(fit::Fit),
    Transform(transform::Transform),
    Clean(clean::Clean),
    Inspect(inspect::Inspect),
    Entropy(entropy::Entropy),
    Landscape(landscape::Landscape),
    Export(export::Export),
}

/// How a command ended, other than with an error. Later ones outrank earlier ones in a batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    /// `--strict` was given, and there were warnings.
    Doubtful,
    /// Some input of a batch failed, and that has been reported.
    Failed,
}

/// Arguments that clap accepts, but that make no sense together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// The arguments, from which man pages and completions are made.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    // Windows shells leave `*.wav` to the program.
    let cli = Cli::parse_from(wild::args_os());
    let console = Console::new(cli.quiet);
    ExitCode::from(match run(cli, &console) {
        Ok(Status::Done) => 0,
        Ok(Status::Failed) => 1,
        Ok(Status::Doubtful) => 3,
        Err(error) if reader_left(&error) => 0,
        Err(error) => {
            console.error(&error);
            let is_misuse = error
                .chain()
                .any(|cause| advice::option_error(cause).is_some());
            if is_misuse || error.is::<UsageError>() {
                2
            } else {
                1
            }
        }
    })
}

fn run(cli: Cli, console: &Console) -> anyhow::Result<Status> {
    if let Some(threads) = cli.threads {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads.get())
            .build_global()?;
    }
    match cli.command {
        Command::Separate(command) => command.run(console),
        Command::Fit(command) => command.run(console),
        Command::Transform(command) => command.run(console),
        Command::Clean(command) => command.run(console),
        Command::Inspect(command) => command.run(console),
        Command::Entropy(command) => command.run(console),
        Command::Landscape(command) => command.run(console),
        Command::Export(command) => command.run(console),
    }
}

/// Whether the other end of our output pipe has closed, as `head` does.
fn reader_left(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
