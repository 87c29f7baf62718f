//! What a machine's directory says of itself.

use std::fmt;

use super::Fault;

/// The output of `describe` in `agent.sh`: a key and a value a line. Unknown keys are skipped.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Facts {
    /// The absolute path. It is empty where the directory is missing.
    pub dir: String,
    /// As `uname -sm` prints it.
    pub system: String,
    /// The process that keeps the login open.
    pub shell: u32,
    pub release: Option<String>,
    /// The deployments that a rollback can reach, and last the present one.
    pub history: Vec<Entry>,
    /// The deployment that an unfinished rollback is undoing.
    pub unfinished: Option<String>,
    /// `system`, `user` or `supervisor`.
    pub service: Option<String>,
    /// `running`, `starting`, `restarting`, `finished` or `stopped`.
    pub state: Option<String>,
    pub pid: Option<u32>,
    /// How often the program has failed since it was deployed or the computer booted.
    pub restarts: u32,
    /// How it last ended.
    pub exit: Option<i32>,
}

/// One deployment, as one machine got it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    /// Greater for a later one.
    pub serial: u64,
    /// The same on every machine that got this deployment.
    pub deployment: String,
    /// This machine's files.
    pub release: String,
    pub version: String,
}

impl Facts {
    /// Fails on a history that it cannot read. To skip a line would be to forget that deployment,
    /// and to remove its files.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut facts = Self::default();
        for (key, value) in text.lines().filter_map(|line| line.split_once(' ')) {
            match key {
                "dir" => facts.dir = value.into(),
                "system" => facts.system = value.into(),
                "shell" => facts.shell = value.parse().unwrap_or_default(),
                "release" => facts.release = Some(value.into()),
                "history" => facts.history.push(Entry::parse(value).ok_or_else(|| unread(value))?),
                "unfinished" => facts.unfinished = Some(value.into()),
                "service" => facts.service = value.split(' ').next().map(String::from),
                "state" => facts.state = Some(value.into()),
                "pid" => facts.pid = value.parse().ok(),
                "restarts" => facts.restarts = value.parse().unwrap_or_default(),
                "exit" => facts.exit = value.parse().ok(),
                _ => {}
            }
        }
        Ok(facts)
    }

    pub fn state(&self) -> &str {
        self.state.as_deref().unwrap_or("not_deployed")
    }
}

impl Entry {
    /// The first word of a line of `.rhea/history`.
    const FORMAT: &str = "v1";

    fn parse(line: &str) -> Option<Self> {
        let [Self::FORMAT, serial, deployment, release, version] =
            Vec::from_iter(line.split(' '))[..]
        else {
            return None;
        };
        let [deployment, release, version] = [deployment, release, version].map(String::from);
        Some(Self { serial: serial.parse().ok()?, deployment, release, version })
    }
}

fn unread(line: &str) -> Fault {
    let format = line.split(' ').next().filter(|it| it.starts_with('v') && *it != Entry::FORMAT);
    Fault::Failed(match format {
        Some(newer) => format!(
            "a newer `rhea` wrote .rhea/history in format {newer}, and this one reads format {}; \
             use the newer one",
            Entry::FORMAT
        ),
        None => format!(".rhea/history is damaged; remove its line {line:?}"),
    })
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { serial, deployment, release, version } = self;
        writeln!(f, "{} {serial} {deployment} {release} {version}", Self::FORMAT)
    }
}
