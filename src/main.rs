//! The command-line tool.

fn main() -> std::process::ExitCode {
    cameo::run_tool(std::env::args_os()).into()
}
