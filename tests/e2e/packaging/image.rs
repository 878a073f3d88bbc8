//! The OCI archive that `make image` packs.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::harness::{assert_mentions, in_repo, lbsteward, text};

#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{output:#?}");
    String::from_utf8(output.stdout).expect("text")
}

fn unpack(archive: &Path, folder: &Path) {
    fs::create_dir(folder).unwrap();
    stdout_of(
        Command::new("tar")
            .arg("-xf")
            .arg(archive)
            .current_dir(folder),
    );
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_image_is_not_root_and_runs_from_its_own_files() {
    let folder = TempDir::new().unwrap();
    let [archive, layout, root] = ["image.tar", "layout", "root"].map(|it| folder.path().join(it));
    let binary = env!("CARGO_BIN_EXE_lbsteward");
    stdout_of(
        Command::new(in_repo("tools/image"))
            .arg(binary)
            .arg(&archive),
    );

    unpack(&archive, &layout);
    let blob = |of: &Value| {
        layout
            .join("blobs")
            .join(text(&of["digest"]).replace(':', "/"))
    };
    let image = &read_json(&layout.join("index.json"))["manifests"][0];
    assert_eq!(
        image["annotations"]["org.opencontainers.image.ref.name"],
        concat!("lbsteward:", env!("CARGO_PKG_VERSION"))
    );
    let manifest = read_json(&blob(image));
    let config = &read_json(&blob(&manifest["config"]))["config"];
    assert_eq!(config["User"], "65532:65532");
    assert_eq!(config["Entrypoint"], json!(["/lbsteward"]));

    unpack(&blob(&manifest["layers"][0]), &root);
    let authorities = fs::read_to_string(root.join("etc/ssl/certs/ca-certificates.crt")).unwrap();
    assert_mentions(&authorities, &["Amazon Root CA 1"]);
    let find = |prefix| {
        let mut files = WalkDir::new(&root).into_iter().flatten();
        let file = files.find(|it| it.file_name().to_string_lossy().starts_with(prefix));
        file.expect(prefix).into_path()
    };
    let load = |arguments: &[&str]| {
        let mut loader = Command::new(find("ld-linux"));
        loader.env_clear().current_dir(&root).arg("--library-path");
        stdout_of(
            loader
                .arg(find("libc.so").parent().unwrap())
                .args(arguments),
        )
    };
    // The loader would fall back on this machine's copy of a library that the image lacks.
    let libraries = load(&["--list", "./lbsteward"]);
    assert_mentions(&libraries, &["libc.so.6 => "]);
    for line in libraries.lines().filter(|line| line.contains(" => ")) {
        assert_mentions(line, &[&format!(" => {}", root.display())]);
    }
    assert_eq!(
        load(&["./lbsteward", "crds"]),
        lbsteward(&["crds"], "").success()
    );
}
