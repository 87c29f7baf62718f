//! The systemd unit of one machine.

use crate::digest;

pub(super) struct Unit {
    pub name: String,
    pub text: String,
}

impl Unit {
    /// `service` is `system` or `user`, and `dir` the machine's absolute directory.
    pub fn new(flow: &str, machine: &str, dir: &str, service: &str, stop_seconds: u64) -> Self {
        let plain = |name: &str| -> String {
            let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            name.chars().take(64).map(safe).collect()
        };
        let (flow, machine) = (plain(flow), plain(machine));
        // Names that differ only in what `plain` replaces have different directories.
        let name = format!("rhea-{flow}-{machine}-{}.service", &digest::short([dir.into()])[..6]);
        let script = argument(&format!("{dir}/.rhea/current/supervisor.sh"));
        let target = if service == "system" { "multi-user.target" } else { "default.target" };
        // `mixed` signals the supervisor alone: a second signal would cut the drain short.
        let text = format!(
            "[Unit]\n\
             Description=Machine {machine} of the Rhea flow {flow}\n\
             After=network.target local-fs.target remote-fs.target\n\
             StartLimitIntervalSec=0\n\n\
             [Service]\n\
             ExecStart=/bin/sh {script} run\n\
             Restart=on-failure\n\
             RestartSec=2\n\
             KillMode=mixed\n\
             TimeoutStopSec={stop_seconds}\n\n\
             [Install]\n\
             WantedBy={target}\n"
        );
        Self { name, text }
    }
}

/// `text` as one word of `ExecStart`, in which nothing is expanded.
fn argument(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('%', "%%").replace('$', "$$"))
}
