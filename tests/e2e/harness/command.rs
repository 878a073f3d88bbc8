//! Runs a command, such as kubectl or an offline `lbsteward` command, and captures its result.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::manifest;

#[derive(Debug)]
pub struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        // Use a file, because writing to a pipe fails if the command exits without reading it.
        let mut input = tempfile::tempfile().expect("a temporary file");
        input.write_all(stdin.as_bytes()).expect("room for stdin");
        input.rewind().expect("a seekable file");
        let output = command.stdin(input).output().expect("the command starts");
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Asserts exit code 0, and returns stdout.
    #[track_caller]
    pub fn success(self) -> String {
        self.exit(0)
    }

    /// Asserts exit code 0, and returns stderr.
    #[track_caller]
    pub fn warnings(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stderr
    }

    /// Asserts this exit code, and returns stdout.
    #[track_caller]
    pub fn exit(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stdout
    }

    /// Returns the exit code, stdout and stderr without asserting anything.
    pub fn into_parts(self) -> (Option<i32>, String, String) {
        (self.code, self.stdout, self.stderr)
    }

    /// Asserts exit code 1 and an empty stdout, and returns stderr.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!(
            (self.code, self.stdout.as_str()),
            (Some(1), ""),
            "{self:#?}"
        );
        self.stderr
    }

    /// Asserts success, and returns the documents of the YAML stream on stdout.
    #[track_caller]
    pub fn documents(self) -> Vec<Value> {
        serde_saphyr::from_str_multiple(&self.success()).expect("a YAML stream")
    }

    /// Asserts success with one document on stdout, and returns it.
    #[track_caller]
    pub fn document(self) -> Value {
        let mut documents = self.documents();
        assert_eq!(documents.len(), 1, "{documents:#?}");
        documents.remove(0)
    }
}

/// Returns a command for the binary under test. Its environment gives it no access to the
/// developer's cluster or cloud accounts.
pub(super) fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lbsteward"));
    command.env_clear().envs([
        ("HOME", "/nonexistent"),
        ("AWS_ACCESS_KEY_ID", "testing"),
        ("AWS_SECRET_ACCESS_KEY", "testing"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:0"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("GCE_METADATA_HOST", "127.0.0.1:0"),
        ("AZURE_AUTHORITY_HOST", "https://127.0.0.1:0"),
    ]);
    command
}

pub fn lbsteward(args: &[&str], stdin: &str) -> Outcome {
    Outcome::of(binary().args(args), stdin)
}

/// Runs the binary in `folder`, with only `programs` on its `PATH`.
pub fn lbsteward_in(folder: &Path, programs: &Path, args: &[&str]) -> Outcome {
    let mut command = binary();
    command.current_dir(folder).env("PATH", programs);
    Outcome::of(command.args(args), "")
}

/// Renders the IngressController `ingress/public` with this spec.
pub fn render(platform: &str, spec: Value) -> Outcome {
    let input = manifest("ingress", "public", spec).to_string();
    lbsteward(&["render", "-f", "-", "--platform", platform], &input)
}
