//! The files that one machine gets.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rhea::control::VERSION_VARIABLE;
use rhea_strategies::transport::names::escape;
use rhea_strategies::transport::security::CertDir;

use crate::digest;
use crate::error::Error;
use crate::project::Project;
use crate::remote::{SUPERVISOR, quote};

/// The most that `files` may come to on one machine. Each is a call of its own.
const MAX_FILES: usize = 1000;
const DEFAULT_MAX_LOG: usize = 8 << 20;
/// How long after `stop_deadline` a program that has not exited is killed.
const KILL_AFTER_SECONDS: u64 = 10;

/// A file's contents. A machine stores each once, whichever releases have it.
#[derive(Clone)]
pub(super) struct Blob {
    pub hash: String,
    pub bytes: u64,
    pub is_executable: bool,
    source: Source,
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Text(String),
}

impl Blob {
    pub fn of_file(path: &Path, help: &str) -> Result<Self, Error> {
        let read = || {
            let found = path.metadata()?;
            if !found.is_file() {
                return Err(io::Error::other("it is not a file"));
            }
            let (hash, source) = (digest::sha256(File::open(path)?)?, Source::File(path.into()));
            let is_executable = found.permissions().mode() & 0o100 != 0;
            Ok(Self { hash, bytes: found.len(), is_executable, source })
        };
        read().map_err(|cause| unreadable(path, &cause, help))
    }

    fn of_text(text: String) -> Self {
        let hash = digest::sha256(text.as_bytes()).expect("memory can be read");
        Self { hash, bytes: text.len() as u64, is_executable: false, source: Source::Text(text) }
    }

    /// Its name in the machine's store. Hard links share a mode, so that is part of it.
    pub fn name(&self) -> String {
        format!("{}{}", self.hash, if self.is_executable { ".x" } else { "" })
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.source {
            Source::File(path) => Box::new(File::open(path)?),
            Source::Text(text) => Box::new(text.as_bytes()),
        })
    }
}

fn unreadable(path: &Path, cause: &io::Error, help: &str) -> Error {
    Error::usage(format!("cannot read {}: {cause}", path.display()), help)
}

pub(super) struct Release {
    /// By their paths in the release's directory.
    pub files: BTreeMap<String, Blob>,
}

impl Release {
    pub fn new(
        project: &Project,
        machine: &str,
        program: Blob,
        version: &str,
    ) -> Result<Self, Error> {
        let (keys, mut release) = (project.installation(machine), Self { files: BTreeMap::new() });
        let binary = format!("bin/{}", escape(&project.name()?));
        release.files.insert(binary.clone(), program);

        let config = Blob::of_file(&project.file, "run `rhea deploy` beside a rhea.toml")?;
        let mut linked = BTreeMap::new();
        for path in &keys.files {
            gather(project.directory(), path, &mut linked)?;
        }
        linked.insert("rhea.toml".into(), config);
        release.add_text("links", linked.keys().map(|path| format!("{path}\n")).collect());
        release.files.extend(linked.into_iter().map(|(path, it)| (format!("files/{path}"), it)));

        let mut launch = String::from("release=$1\n");
        launch += "[ -z \"$2\" ] || export RHEA_DISCARD_STATE=\"$2\"\n";
        for (variable, path) in release.add_credentials(project, machine)? {
            launch += &format!("export {variable}=\"$release\"/{path}\n");
        }
        let own = [("RHEA_MACHINE", machine), (VERSION_VARIABLE, version)];
        for (name, value) in own.into_iter().chain(keys.env.iter().map(|(k, v)| (&**k, &**v))) {
            launch += &format!("export {name}={}\n", quote(value));
        }
        let words = |words: &[String]| String::from_iter(words.iter().map(|it| quote(it) + " "));
        let (wrapper, args) = (words(&keys.wrapper), words(&keys.args));
        launch += &format!("exec {wrapper}\"$release\"/{} {args}\n", quote(&binary));
        release.add_text("launch.sh", launch);

        let max_log = project.deployment.max_log.unwrap_or(DEFAULT_MAX_LOG);
        let settings = format!("max_log={max_log}\nstop_seconds={}\n", stop_seconds(project));
        release.add_text("settings.sh", settings);
        release.add_text("supervisor.sh", SUPERVISOR.into());
        Ok(release)
    }

    pub fn id(&self) -> String {
        digest::short(self.files.iter().map(|(path, blob)| format!("{path} {}", blob.name())))
    }

    fn add_text(&mut self, path: &str, text: String) {
        self.files.insert(path.into(), Blob::of_text(text));
    }

    /// Returns the variables that must name what was added, each with its path.
    fn add_credentials(
        &mut self,
        project: &Project,
        machine: &str,
    ) -> Result<Vec<(&'static str, &'static str)>, Error> {
        let (config, mut variables) = (&project.config, Vec::new());
        if let Some(certs) = &config.security.certs {
            let files = |directory| {
                let own = CertDir(directory).machine(machine);
                [CertDir(directory).authority().certificate, own.certificate, own.key]
            };
            for (here, there) in files(certs).into_iter().zip(files(Path::new("certs"))) {
                let blob = Blob::of_file(&here, "run `rhea certs`")?;
                self.files.insert(there.to_string_lossy().into(), blob);
            }
            // Zenoh admits a machine that rhea.toml does not list by its certificate.
            let is_needed = |name: &String| {
                config.strategies.distribution == "zenoh" && !config.machines.contains_key(name)
            };
            for name in CertDir(certs).machines().into_iter().filter(is_needed) {
                let [here, there] =
                    [certs, Path::new("certs")].map(|it| CertDir(it).machine(&name).certificate);
                let blob = Blob::of_file(&here, "run `rhea certs`")?;
                self.files.insert(there.to_string_lossy().into(), blob);
            }
            variables.push(("RHEA__SECURITY__CERTS", "certs"));
        }
        for (file, variable, there) in [
            (&config.mqtt.password_file, "RHEA__MQTT__PASSWORD_FILE", "mqtt/password"),
            (&config.mqtt.ca_file, "RHEA__MQTT__CA_FILE", "mqtt/ca.pem"),
        ] {
            // One that is elsewhere, or not here at all, is taken to be the machine's own.
            let is_ours = |file: &&PathBuf| file.starts_with(project.directory()) && file.exists();
            if let Some(file) = file.as_ref().filter(is_ours) {
                self.files.insert(there.into(), Blob::of_file(file, "check its permissions")?);
                variables.push((variable, there));
            }
        }
        let certs = config.security.certs.as_ref().and_then(|certs| certs.canonicalize().ok());
        let is_foreign_key = |path: &String| {
            let here = path.strip_prefix("files/").map(|path| project.directory().join(path));
            let here = here.and_then(|here| here.canonicalize().ok());
            here.zip(certs.as_ref()).is_some_and(|(here, certs)| {
                here.starts_with(certs) && here.extension().is_some_and(|it| it == "key")
            })
        };
        match self.files.keys().find(|path| is_foreign_key(path)) {
            None => Ok(variables),
            Some(path) => Err(Error::usage(
                format!("`files` would give `{machine}` the key {}", &path["files/".len()..]),
                "leave the certificates out of `files`: each machine gets its own by itself",
            )),
        }
    }
}

/// How long a stop may take on a machine.
pub(super) fn stop_seconds(project: &Project) -> u64 {
    project.config.limits.stop_deadline.as_secs().min(u32::MAX.into()) + KILL_AFTER_SECONDS
}

/// Adds the file `path` below `root`, or every file below it.
fn gather(root: &Path, path: &Path, found: &mut BTreeMap<String, Blob>) -> Result<(), Error> {
    const HELP: &str = "check `files` in rhea.toml";
    let here = root.join(path);
    let refuse = |cause: &str| unreadable(&here, &io::Error::other(cause), HELP);
    if here.is_dir() {
        for entry in here.read_dir().map_err(|cause| unreadable(&here, &cause, HELP))? {
            let entry = entry.map_err(|cause| unreadable(&here, &cause, HELP))?;
            gather(root, &path.join(entry.file_name()), found)?;
        }
        return Ok(());
    }
    let name = path.to_str().filter(|name| !name.contains(char::is_control));
    let name = name.ok_or_else(|| refuse("its name is not printable text"))?;
    if name.starts_with(".rhea") || name.starts_with("rhea.log") {
        return Err(refuse("a deployment uses that name itself"));
    }
    if found.len() == MAX_FILES {
        let cause = format!("`files` has more than {MAX_FILES} files for one machine");
        return Err(Error::usage(cause, "pack them into fewer, or copy them with rsync"));
    }
    found.insert(name.into(), Blob::of_file(&here, HELP)?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use rhea::config::deployment::Deployment;

    use super::*;

    #[test]
    fn a_machine_gets_its_own_key_and_the_certificates_that_zenoh_admits_by() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(dir.path().join("tls/machines")).unwrap();
        for name in ["ca", "machines/a", "machines/b", "machines/guest"] {
            for kind in ["pem", "key"] {
                std::fs::write(dir.path().join(format!("tls/{name}.{kind}")), name).unwrap();
            }
        }
        let file = dir.path().join("rhea.toml");
        let text = "coordinator = 'a'\nmachines = { a = {}, b = {} }\ndeploy.name = 'plant'\n\
                    security.certs = 'tls'\nstrategies.distribution = 'zenoh'";
        std::fs::write(&file, text).unwrap();
        let (config, deployment) = (rhea::config::load(Some(&file)), Deployment::load(&file));
        let project = Project { file, config: config.unwrap(), deployment: deployment.unwrap() };

        let release = Release::new(&project, "a", Blob::of_text(String::new()), "1").unwrap();
        let certs = release.files.keys().filter_map(|path| path.strip_prefix("certs/"));
        let expected = ["ca.pem", "machines/a.key", "machines/a.pem", "machines/guest.pem"];
        assert_eq!(Vec::from_iter(certs), expected);
    }
}
