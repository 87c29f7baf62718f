//! One login to a computer through the system's `ssh`, shared by every call to it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use rhea_core::sync::lock;
use tempfile::TempDir;

/// The only words that the login shell sees, whichever shell it is. `dd` reads exactly the script,
/// and leaves the rest of stdin to it.
const BOOTSTRAP: &str = r#"sh -c 'read n; eval "$(dd bs=1 count=$n 2>/dev/null)"'"#;
/// Comes before a script's output, and after whatever the shell's start-up files print.
const MARK: &str = "--rhea--";

/// Held while `ssh` may prompt, so that it does so for one computer at a time.
static TERMINAL: Mutex<()> = Mutex::new(());

/// `text` as one word of a POSIX shell.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(super) struct Login {
    master: Child,
    scratch: TempDir,
}

/// A script that runs there, with its stdin open and its stdout just past the mark.
pub(super) struct Script {
    pub child: Child,
    pub stdout: BufReader<ChildStdout>,
}

impl Login {
    /// Logs in, and runs `script`, which must go on until its stdin is closed. Returns the lines that
    /// it prints before `ready`, or else what `ssh` said.
    pub fn open(
        destination: &str,
        config: Option<&Path>,
        script: &str,
    ) -> Result<(Self, String), String> {
        let attempt = |may_prompt| {
            Self::attempt(destination, config, script, may_prompt)
                .unwrap_or_else(|cause| Err(format!("cannot run `ssh`: {cause}")))
        };
        attempt(false).or_else(|said| {
            let needs_person = said.contains("Permission denied") || said.contains("Host key");
            if !needs_person || !io::stdin().is_terminal() {
                return Err(said);
            }
            let _turn = lock(&TERMINAL);
            attempt(true)
        })
    }

    fn attempt(
        destination: &str,
        config: Option<&Path>,
        script: &str,
        may_prompt: bool,
    ) -> io::Result<Result<(Self, String), String>> {
        let ssh = || {
            let mut command = Command::new("ssh");
            command.args(config.iter().flat_map(|file| ["-F".as_ref(), file.as_os_str()]));
            command
        };
        // Not under TMPDIR, which may be too long for a socket.
        let scratch = tempfile::Builder::new().prefix("rhea-ssh-").tempdir_in("/tmp")?;
        let mut command = ssh();
        command.args(["-T", "-M", "-S"]).arg(scratch.path().join("master"));
        command.args(["-oControlPersist=no", "-oClearAllForwardings=yes", "-oRemoteCommand=none"]);
        command.args((!may_prompt).then_some("-oBatchMode=yes"));
        // Left to itself, ssh waits minutes for a computer that is off. The user's own limits win.
        let settings = ssh().args(["-G", "--", destination]).stdin(Stdio::null()).output()?.stdout;
        for setting in String::from_utf8_lossy(&settings).lines() {
            match setting {
                "connecttimeout none" => command.arg("-oConnectTimeout=10"),
                "serveraliveinterval 0" => command.arg("-oServerAliveInterval=10"),
                _ => continue,
            };
        }
        command.args(["--", destination]).stderr(File::create(scratch.path().join("said"))?);

        let Script { child, stdout } = Script::start(command, script)?;
        let mut login = Self { master: child, scratch };
        let mut printed = String::new();
        for line in stdout.lines().map_while(Result::ok) {
            if line == "ready" {
                return Ok(Ok((login, printed)));
            }
            printed += &(line + "\n");
        }
        login.master.wait()?;
        Ok(Err(login.last_words()))
    }

    /// What `ssh` itself has said.
    pub fn last_words(&self) -> String {
        let said = std::fs::read(self.scratch.path().join("said")).unwrap_or_default();
        match String::from_utf8_lossy(&said).trim() {
            "" => "the connection was closed".into(),
            said => said.replace('\r', ""),
        }
    }

    pub fn start(&self, script: &str) -> io::Result<Script> {
        let mut command = self.client();
        command.args(["-T", "shared"]).stderr(Stdio::piped());
        Script::start(command, script)
    }

    /// A socket here that leads to the socket `there`.
    pub fn forward(&self, there: &str) -> io::Result<PathBuf> {
        let here = self.scratch.path().join("socket");
        let route = format!("{}:{there}", here.display());
        let output = self.client().args(["-O", "forward", "-L", &route, "shared"]).output()?;
        match output.status.success() {
            true => Ok(here),
            false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    /// An `ssh` that uses the open login, and never makes one of its own.
    fn client(&self) -> Command {
        let mut command = Command::new("ssh");
        command.args(["-F", "/dev/null", "-oProxyCommand=false", "-S"]);
        command.arg(self.scratch.path().join("master"));
        command
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        let _ = self.master.kill();
        let _ = self.master.wait();
    }
}

impl Script {
    fn start(mut ssh: Command, script: &str) -> io::Result<Self> {
        let mut child = ssh.arg(BOOTSTRAP).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let script = format!("echo; echo {MARK}\n{script}");
        let stdin = child.stdin.as_mut().expect("stdin is piped");
        // If ssh has gone, its exit code says why.
        let _ = stdin.write_all(format!("{}\n{script}", script.len()).as_bytes());
        let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
        (&mut stdout).split(b'\n').map_while(Result::ok).find(|line| line == MARK.as_bytes());
        Ok(Self { child, stdout })
    }
}
