//! The executable behind every command in a prefix's bin folder.

fn main() -> std::process::ExitCode {
    weft_cli::main()
}
