//! Watching a flow: why it stalls, what it serves, and the page in a browser.

mod page;
mod server;
mod stalls;

use std::os::unix::process::CommandExt;
use std::process::Command;

use rhea_system_tests::parts::helper;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::Process;
use rhea_system_tests::site::Site;

const TOKEN: &str = "f00dfeedc0ffee11deadbeef";

/// A `server`, and these machines that dial it.
fn site(others: &[&str]) -> Site {
    let others: String = others.iter().map(|name| format!("[machines.{name}]\n")).collect();
    let server = format!("[machines.server]\naddress = '{}'\n", free_address());
    let strategies = "[strategies]\ndistribution = 'quic'\n";
    Site::new(&format!("coordinator = 'server'\n{strategies}{server}{others}"))
}

fn command(site: &Site, program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(helper("applications"));
    command.arg0(program).args(arguments).current_dir(site.path("")).env_remove("RUST_LOG");
    command
}

/// Starts a program with a dashboard, and returns that one's address too.
fn serve(command: &mut Command) -> (Process, String) {
    const BEFORE: &str = "the dashboard is at http://";
    let mut process = Process::start(command.arg("--ui=127.0.0.1:0"));
    process.wait_for_stderr(BEFORE);
    let log = process.stderr();
    let address = log.split(BEFORE).nth(1).unwrap().split('/').next().unwrap();
    (process, address.to_owned())
}
