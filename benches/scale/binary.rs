//! Locates the `lbsteward` binary to measure, and runs programs in an isolated environment.

use std::{ffi::OsStr, path::PathBuf, process::Command};

/// Returns `LBSTEWARD_BENCH_BINARY` if it is set, or else the binary that Cargo built.
pub fn path() -> PathBuf {
    let given = std::env::var_os("LBSTEWARD_BENCH_BINARY").filter(|it| !it.is_empty());
    given.map_or(env!("CARGO_BIN_EXE_lbsteward").into(), PathBuf::from)
}

/// Returns a command whose environment gives no access to the developer's cluster or cloud
/// accounts.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs([
        ("HOME", "/nonexistent"),
        ("KUBECONFIG", "/nonexistent"),
        ("AWS_ACCESS_KEY_ID", "testing"),
        ("AWS_SECRET_ACCESS_KEY", "testing"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:0"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("GCE_METADATA_HOST", "127.0.0.1:0"),
        ("AZURE_AUTHORITY_HOST", "https://127.0.0.1:0"),
    ]);
    command.envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
    command
}
