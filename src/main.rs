//! The `lbsteward` binary, which only calls the library's entry point.

fn main() -> std::process::ExitCode {
    lbsteward::main()
}
