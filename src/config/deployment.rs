//! The keys of `rhea.toml` that only the `rhea` command acts on.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use rhea_core::Result;

use super::tree::Value;

/// The keys that a machine and `[deploy]` have in common.
const SHARED_KEYS: [&str; 7] = ["args", "env", "files", "program", "service", "target", "wrapper"];
const OWN_KEYS: [&str; 5] = ["bin", "features", "max_log", "name", "ssh_config"];

/// The `[deploy]` table, and how each machine is reached and started.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    /// Tells it from other flows on the same computers.
    pub name: Option<String>,
    /// The binary to build, of several in the project.
    pub bin: Option<String>,
    /// The cargo features to build it with.
    pub features: Vec<String>,
    /// Stands in for `~/.ssh/config`.
    pub ssh_config: Option<PathBuf>,
    /// The size of a machine's log at which a new one is begun.
    pub max_log: Option<usize>,
    /// What holds for every machine.
    pub common: Installation,
    /// Each machine that the file lists.
    pub machines: BTreeMap<String, Installation>,
}

/// One machine's keys, on top of those of `[deploy]`.
#[derive(Clone, Debug, Default)]
pub struct Installation {
    /// What `ssh` is given as the destination.
    pub ssh: Option<String>,
    /// Its directory there.
    pub dir: Option<String>,
    /// The triple to build for.
    pub target: Option<String>,
    /// A binary to use instead of building one.
    pub program: Option<PathBuf>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's variables.
    pub env: BTreeMap<String, String>,
    /// Files and directories to copy, below the configuration's directory.
    pub files: Vec<PathBuf>,
    /// The words before the program on its command line.
    pub wrapper: Vec<String>,
    /// `auto`, `systemd` or `supervisor`.
    pub service: Option<String>,
}

impl Deployment {
    /// Reads `file`. No variable overrides these keys.
    pub fn load(file: &Path) -> Result<Self> {
        let text = super::text_of(file)?;
        let root = Value::parse(&file.to_string_lossy(), text.trim_start_matches('\u{feff}'))?;
        Self::read(&root, file.parent().unwrap_or(Path::new("")))
    }

    pub(super) fn read(root: &Value, directory: &Path) -> Result<Self> {
        let mut all = Self::default();
        if let Some(table) = root.entries()?.get("deploy") {
            for (key, value) in table.table(&[&SHARED_KEYS[..], &OWN_KEYS].concat())? {
                match key.as_str() {
                    "name" => all.name = Some(line(value)?),
                    "bin" => all.bin = Some(line(value)?),
                    "features" => all.features = words(value)?,
                    "ssh_config" => all.ssh_config = Some(directory.join(value.text()?)),
                    "max_log" => all.max_log = Some(value.bytes()?),
                    _ => all.common.set(key, value, directory)?,
                }
            }
        }
        let machines = root.entries()?.get("machines").map(Value::entries).transpose()?;
        for (name, table) in machines.into_iter().flatten() {
            let mut own = all.common.clone();
            for (key, value) in table.entries()? {
                own.set(key, value, directory)?;
            }
            all.machines.insert(name.clone(), own);
        }
        Ok(all)
    }
}

impl Installation {
    fn set(&mut self, key: &str, value: &Value, directory: &Path) -> Result<()> {
        match key {
            "ssh" => self.ssh = Some(operand(value, "\"robot@10.0.0.7\"")?),
            "dir" => self.dir = Some(line(value)?),
            "target" => self.target = Some(operand(value, "\"aarch64-unknown-linux-gnu\"")?),
            "program" => self.program = Some(directory.join(value.text()?)),
            "args" => self.args.extend(words(value)?),
            "wrapper" => self.wrapper = words(value)?,
            "service" => {
                self.service = Some(value.one_of("service", ["auto", "systemd", "supervisor"])?);
            }
            "files" => {
                for path in value.list()? {
                    self.files.push(inner_path(&path)?);
                }
            }
            "env" => {
                for (name, value) in value.entries()? {
                    self.env.insert(variable_name(name, value)?, word(value)?);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn word(value: &Value) -> Result<String> {
    let text = value.text()?;
    if text.contains('\0') {
        return Err(value.fault("no program can be given a NUL character", "remove it"));
    }
    Ok(text)
}

fn words(list: &Value) -> Result<Vec<String>> {
    list.list()?.iter().map(word).collect()
}

fn line(value: &Value) -> Result<String> {
    let text = value.text()?;
    if text.contains(char::is_control) {
        return Err(value.fault(format!("{text:?} has a control character"), "remove it"));
    }
    Ok(text)
}

/// One word that no program takes for an option.
fn operand(value: &Value, example: &str) -> Result<String> {
    let text = line(value)?;
    if text.starts_with('-') || text.contains(char::is_whitespace) {
        let cause = format!("`{text}` must be one word, and not an option");
        return Err(value.fault(cause, format!("write it like {example}")));
    }
    Ok(text)
}

fn inner_path(value: &Value) -> Result<PathBuf> {
    let text = line(value)?;
    let parts = Path::new(&text).components().filter(|part| *part != Component::CurDir);
    let path = PathBuf::from_iter(parts);
    let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    if !is_inside || path.as_os_str().is_empty() {
        let cause = format!("`{text}` is not below the directory of the configuration");
        return Err(value.fault(cause, "put it there, or a symbolic link to it"));
    }
    Ok(path)
}

fn variable_name(name: &str, value: &Value) -> Result<String> {
    let is_valid = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_valid {
        let help = "use letters, digits and `_`, and begin with no digit";
        return Err(value.fault(format!("{name:?} cannot be a variable's name"), help));
    }
    Ok(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_adds_to_the_lists_of_deploy_and_replaces_the_rest() {
        let text = r#"
            deploy = { args = ["-a"], target = "x", env = { A = "1", B = "1" } }
            machines.edge = { args = ["-b"], target = "y", env = { B = "2" }, files = ["./maps/"] }
        "#;
        let all = Deployment::read(&Value::parse("", text).unwrap(), Path::new("")).unwrap();
        let edge = &all.machines["edge"];
        assert_eq!(edge.args, ["-a", "-b"]);
        assert_eq!(edge.target.as_deref(), Some("y"));
        assert_eq!(Vec::from_iter(edge.env.values()), ["1", "2"]);
        assert_eq!(edge.files, [Path::new("maps")]);
    }

    #[test]
    fn a_wrong_key_is_refused_with_its_line() {
        for (text, cause) in [
            ("machines.a.ssh = '-p 22 robot'", "must be one word"),
            ("machines.a.files = ['../maps']", "is not below the directory"),
            ("machines.a.files = ['.']", "is not below the directory"),
            ("machines.a.env.'A B' = 'x'", "cannot be a variable's name"),
            ("machines.a.dir = \"a\\nb\"", "has a control character"),
            ("deploy.service = 'sytemd'", "systemd"),
            ("deploy.ssh = 'robot'", "unknown key `deploy.ssh`"),
        ] {
            let refusal = crate::config::parse(text).unwrap_err().to_string();
            assert!(refusal.contains("line 1") && refusal.contains(cause), "{text}: {refusal}");
        }
    }
}
