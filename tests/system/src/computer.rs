//! A computer to deploy to: an OpenSSH server in a network namespace, with a user of its own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::network::{Network, Side};
use crate::parts::installed;
use crate::process::Process;

/// The user and group of `robot`, who exists only on these computers.
const ROBOT: u32 = 64_242;

/// Sets up what only this server sees, which `ip netns exec` keeps from everything else.
const BOOT: &str = r#"
    set -e
    mount --bind "$1/passwd" /etc/passwd
    mount -t tmpfs -o mode=755 run /run
    mkdir /run/sshd
    [ ! -e "$1/bin/systemctl" ] || mkdir -p /run/systemd/system
    exec "$2" -D -e -f "$1/sshd_config"
"#;

/// Whatever runs on it is killed when it is dropped.
pub struct Computer<'a> {
    network: &'a Network,
    side: Side,
    sshd: PathBuf,
    disk: TempDir,
    server: Option<Process>,
}

impl<'a> Computer<'a> {
    /// One that is off, and that the `ssh_config` of [`Computer::entry`] can log in to.
    pub fn new(network: &'a Network, side: Side) -> Option<Self> {
        let (sshd, keygen) = (installed("sshd")?, installed("ssh-keygen")?);
        let computer = Self { network, side, sshd, disk: TempDir::new().unwrap(), server: None };
        let (disk, address) = (computer.disk.path(), computer.address());
        fs::set_permissions(disk, PermissionsExt::from_mode(0o755)).unwrap();
        for key in ["server_key", "user_key"] {
            let mut keygen = Command::new(&keygen);
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(disk.join(key));
            assert!(keygen.status().unwrap().success());
        }
        fs::create_dir(disk.join("bin")).unwrap();
        fs::create_dir(computer.home()).unwrap();
        chown(computer.home(), Some(ROBOT), Some(ROBOT)).unwrap();

        let write = |file: &str, text: String| fs::write(disk.join(file), text).unwrap();
        let (key, at) = (fs::read_to_string(disk.join("server_key.pub")).unwrap(), disk.display());
        write("known_hosts", format!("{address} {key}"));
        write(
            "passwd",
            format!(
                "root:*:0:0::{at}:/bin/false\nsshd:*:65534:65534::/run/sshd:/bin/false\n\
                 robot:*:{ROBOT}:{ROBOT}::{at}/home:/bin/bash\n"
            ),
        );
        // As some users' start-up files do.
        write("home/.bashrc", "printf 'Welcome'\n".into());
        write(
            "sshd_config",
            format!(
                "ListenAddress {address}\nHostKey {at}/server_key\nPidFile none\nAllowUsers robot\n\
                 AuthorizedKeysFile {at}/user_key.pub\nAuthenticationMethods publickey\n\
                 StrictModes no\nUsePAM no\nSetEnv PATH={at}/bin:/usr/bin:/bin\n"
            ),
        );
        Some(computer)
    }

    /// Its IP address.
    pub fn address(&self) -> &'static str {
        match self.side {
            Side::Left => Network::LEFT,
            Side::Right => Network::RIGHT,
        }
    }

    /// The lines of an `ssh_config` that make `alias` mean this computer.
    pub fn entry(&self, alias: &str) -> String {
        let (address, at) = (self.address(), self.disk.path().display());
        format!(
            "Host {alias}\nHostName {address}\nUser robot\nIdentityFile {at}/user_key\n\
             IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {at}/known_hosts\n\
             GlobalKnownHostsFile none\nStrictHostKeyChecking yes\nUpdateHostKeys no\n\
             ConnectTimeout 60\n"
        )
    }

    /// The home directory of its user.
    pub fn home(&self) -> PathBuf {
        self.disk.path().join("home")
    }

    /// Puts a script on its user's `PATH`. With a `systemctl`, it looks as if systemd had booted it.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.disk.path().join("bin").join(name);
        fs::write(&path, script).unwrap();
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Starts its server.
    pub fn switch_on(&mut self) {
        let mut boot = self.network.command(self.side, "sh");
        let mut server =
            Process::start(boot.args(["-c", BOOT, "boot"]).arg(self.disk.path()).arg(&self.sshd));
        server.wait_for_stderr("Server listening");
        self.server = Some(server);
    }

    /// Runs a shell script of its user's, as an `@reboot` line of a crontab would.
    pub fn run(&self, script: &Path, argument: &str) {
        let mut command = self.network.command(self.side, "setpriv");
        command.args([&format!("--reuid={ROBOT}"), &format!("--regid={ROBOT}"), "--clear-groups"]);
        assert!(command.arg("sh").arg(script).arg(argument).status().unwrap().success());
    }

    /// Cuts its power: every process in its namespace is killed.
    pub fn switch_off(&mut self) {
        self.server = None;
        self.network.kill_all(self.side);
    }
}

impl Drop for Computer<'_> {
    fn drop(&mut self) {
        self.switch_off();
    }
}
