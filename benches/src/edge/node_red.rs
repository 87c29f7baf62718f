//! Node-RED without its editor, on the flow in `benches/edge/node-red`.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::fetch;

const VERSION: &str = "4.1.18";
const PROGRAM: &str = "node_modules/node-red/red.js";

pub struct NodeRed(PathBuf);

impl NodeRed {
    pub fn fetch() -> Result<Self, String> {
        let place = fetch::place(&format!("node-red-{VERSION}"))?;
        if !place.join(PROGRAM).is_file() {
            eprintln!("fetching Node-RED {VERSION} into {}", place.display());
            let mut npm = Command::new("npm");
            npm.args(["install", "--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund"]);
            npm.arg("--no-update-notifier").arg(format!("node-red@{VERSION}"));
            fetch::execute(npm.current_dir(&place))?;
        }
        // It writes beside its flows, so it gets a copy.
        for name in ["flows.json", "settings.json"] {
            let original = fetch::benches().join("edge/node-red").join(name);
            std::fs::copy(original, place.join(name)).map_err(|error| error.to_string())?;
        }
        Ok(Self(place))
    }

    pub fn command(&self, broker_port: u16) -> Command {
        let mut node = Command::new("node");
        node.args([PROGRAM, "--no-telemetry", "--userDir"]).arg(self.0.join("user"));
        node.arg("--settings").arg(self.0.join("settings.json")).arg(self.0.join("flows.json"));
        node.env("BROKER_PORT", broker_port.to_string()).current_dir(&self.0);
        node.stdout(Stdio::from(std::io::stderr()));
        node
    }
}
