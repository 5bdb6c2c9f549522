//! The `threadsim` command.

fn main() -> std::process::ExitCode {
    threadsim::command_line()
}
