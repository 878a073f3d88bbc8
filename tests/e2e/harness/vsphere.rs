//! A vCenter for one test: govmomi's simulator, run by `tests/vcsim/run`.
//!
//! The datacenter `DC0` has the datastore `LocalDS_0`, a standalone host and a cluster. The host
//! `DC0_H0` runs the VMs `DC0_H0_VM0` to `11`. The cluster `DC0_C0` has the hosts `DC0_C0_H0` to
//! `2`, the resource pool `DC0_C0_RP1`, and the VMs `DC0_C0_RP0_VM0` to `11`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{eventually, in_repo, items, text};

const USERNAME: &str = "lbsteward@vsphere.local";

pub struct VCenter {
    pub server: String,
    ca: String,
    /// The simulator exits when its stdin closes. That happens however the test process ends.
    simulator: Mutex<Child>,
}

/// The IDs of the open sessions.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Sessions {
    pub soap: Vec<String>,
    pub rest: Vec<String>,
}

impl VCenter {
    /// The password contains characters that must be escaped in XML.
    pub const PASSWORD: &str = "hunter2<&>\"";

    pub fn start() -> Self {
        let mut simulator = Command::new(in_repo("tests/vcsim/run"))
            .args([USERNAME, Self::PASSWORD])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("tests/vcsim/run starts");
        let greeting = answer(&mut simulator);
        Self {
            server: text(&greeting["server"]),
            ca: text(&greeting["ca"]),
            simulator: Mutex::new(simulator),
        }
    }

    /// Returns the data for a Secret with valid credentials.
    pub fn credentials(&self) -> Value {
        json!({"username": USERNAME, "password": Self::PASSWORD, "ca.crt": self.ca})
    }

    /// Runs a command of `tests/vcsim/admin.go`.
    pub fn admin(&self, words: &[&str]) -> Value {
        let mut simulator = self.simulator.lock();
        let commands = simulator.stdin.as_mut().expect("a pipe");
        writeln!(commands, "{}", json!(words)).expect("the simulator listens");
        answer(&mut simulator)
    }

    pub fn uuid(&self, vm: &str) -> String {
        text(&self.admin(&["uuid", vm]))
    }

    pub fn sessions(&self) -> Sessions {
        serde_json::from_value(self.admin(&["sessions"])).expect("lists of sessions")
    }

    /// Returns every call so far, each as a SOAP method or as a REST verb and path.
    pub fn calls(&self) -> Vec<String> {
        items(&self.admin(&["calls"])).iter().map(text).collect()
    }

    /// Waits until lbsteward has started and finished another read of the inventory, and returns
    /// the calls of that read.
    pub fn next_reading(&self) -> Vec<String> {
        let seen = self.calls().len();
        let readings = || -> Vec<Vec<String>> {
            let calls = self.calls();
            let parts = calls[seen..].split_inclusive(|call| call == "CreateContainerView");
            parts.map(<[String]>::to_vec).collect()
        };
        eventually("a reading of vCenter", readings, |all| all.len() > 2).swap_remove(1)
    }
}

impl Drop for VCenter {
    fn drop(&mut self) {
        // `wait` first closes the simulator's stdin, which makes it exit.
        let _ = self.simulator.get_mut().wait();
    }
}

fn answer(simulator: &mut Child) -> Value {
    let mut line = String::new();
    BufReader::new(simulator.stdout.as_mut().expect("a pipe"))
        .read_line(&mut line)
        .expect("a line from the simulator");
    serde_json::from_str(&line).expect("the simulator answers (its stderr is above)")
}
