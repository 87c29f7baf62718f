//! Finds the definitions of message types.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rhea_core::{Error, Result};

use super::layout::{Count, Dialect, Field, Kind, Layout, Number};
use super::parse::{Declared, is_identifier, parse, sections};

const MAX_DEPTH: usize = 32;
const MAX_VALUES: usize = 1 << 24;
const MAX_TEXT: usize = 1 << 20;

type Texts = BTreeMap<String, String>;

/// Where the definitions of message types are found.
///
/// A type is looked for among those [given as text](Self::text), under the [paths](Self::path)
/// given here and in `RHEA_MSG_PATH`, among the built-in types, and last in an installed ROS
/// (`AMENT_PREFIX_PATH` for ROS 2, `ROS_PACKAGE_PATH` for ROS 1). Files are read when the flow runs.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Definitions {
    texts: Texts,
    paths: Vec<PathBuf>,
    /// Written for the other ROS, so the last resort.
    foreign: Texts,
}

impl Definitions {
    /// The built-in and installed types.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the type `name`, such as `my_msgs/Wheel`, from the text of its `.msg` file. The types
    /// that it uses may follow, each under a line `MSG: package/Name`.
    pub fn text(mut self, name: &str, definition: &str) -> Self {
        add(&mut self.texts, name, definition);
        self
    }

    /// Adds a `.msg` file, a directory of them, a package, or a directory of packages.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    pub(super) fn or_foreign(mut self, name: &str, definition: &str) -> Self {
        add(&mut self.foreign, name, definition);
        self
    }

    pub(crate) fn layout(&self, name: &str, dialect: Dialect) -> Result<Arc<Layout>> {
        if let Some(path) = self.paths.iter().find(|path| !path.exists()) {
            return Err(Error::new(format!("`{}` does not exist", path.display()))
                .help("name a .msg file, or a directory that holds some"));
        }
        let name = if dialect == Dialect::Ros2 { modern(name) } else { short(name) };
        Resolver { definitions: self, dialect, done: BTreeMap::new() }.layout(&name, 1)
    }

    fn find(&self, name: &str, dialect: Dialect) -> Result<String> {
        let parts = name.split_once('/').filter(|(a, b)| is_identifier(a) && is_identifier(b));
        let Some((package, base)) = parts else {
            return Err(Error::new(format!("`{name:.80}` is not the name of a message type"))
                .help("write it as `package/Name`, such as `sensor_msgs/LaserScan`"));
        };
        let listed = |variable| -> Vec<PathBuf> {
            std::env::var_os(variable).iter().flat_map(std::env::split_paths).collect()
        };
        let on_disk = |paths: &[PathBuf]| paths.iter().find_map(|path| read(path, package, base));
        let installed = || match dialect {
            Dialect::Ros1 => listed("ROS_PACKAGE_PATH"),
            Dialect::Ros2 => listed("AMENT_PREFIX_PATH").iter().map(|p| p.join("share")).collect(),
        };
        (self.texts.get(name).cloned().map(Ok))
            .or_else(|| on_disk(&self.paths))
            .or_else(|| on_disk(&listed("RHEA_MSG_PATH")))
            .or_else(|| builtin(dialect).get(name).cloned().map(Ok))
            .or_else(|| on_disk(&installed()))
            .or_else(|| self.foreign.get(name).cloned().map(Ok))
            .unwrap_or_else(|| {
                Err(Error::new(format!("the definition of `{name}` is not known")).help(format!(
                    "give {base}.msg, or a directory that holds it, with `--msg` or RHEA_MSG_PATH"
                )))
            })
    }
}

fn add(texts: &mut Texts, name: &str, definition: &str) {
    let (first, rest) = sections(definition);
    texts.extend(rest.into_iter().map(|(name, text)| (short(name), text)));
    texts.insert(short(name), first);
}

fn builtin(dialect: Dialect) -> &'static Texts {
    fn with(own: &str) -> Texts {
        let all = sections(include_str!("builtin/both.txt")).1.into_iter().chain(sections(own).1);
        all.map(|(name, text)| (name.to_owned(), text)).collect()
    }
    static ROS1: LazyLock<Texts> = LazyLock::new(|| with(include_str!("builtin/ros1.txt")));
    static ROS2: LazyLock<Texts> = LazyLock::new(|| with(include_str!("builtin/ros2.txt")));
    if dialect == Dialect::Ros1 { &ROS1 } else { &ROS2 }
}

fn read(path: &Path, package: &str, base: &str) -> Option<Result<String>> {
    let name = format!("{base}.msg");
    let places = [path.join(package).join("msg"), path.join("msg"), path.to_owned()];
    let mut files = places.iter().map(|place| place.join(&name)).chain([path.to_owned()]);
    let file = files
        .find(|file| file.ends_with(&name) && file.is_file() && !is_of_other(file, package))?;
    let text = std::fs::read(&file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Some(text.map_err(|error| Error::new(format!("cannot read `{}`: {error}", file.display()))))
}

/// A user's own `Header.msg` or `Point.msg` must not stand in for the built-in one.
fn is_of_other(file: &Path, package: &str) -> bool {
    let prefix = format!("{package}/");
    builtin(Dialect::Ros2).keys().any(|name| name.starts_with(&prefix))
        && !file.iter().any(|part| part == package)
}

/// `package/Name`, from that or from `package/msg/Name`.
pub(crate) fn short(name: &str) -> String {
    name.replacen("/msg/", "/", 1).replacen("/srv/", "/", 1)
}

/// The name under which a type is the same in both versions of ROS.
pub(crate) fn modern(name: &str) -> String {
    short(if name == "tf/tfMessage" { "tf2_msgs/TFMessage" } else { name })
}

struct Resolver<'a> {
    definitions: &'a Definitions,
    dialect: Dialect,
    done: BTreeMap<String, Arc<Layout>>,
}

impl Resolver<'_> {
    fn layout(&mut self, name: &str, level: usize) -> Result<Arc<Layout>> {
        if let Some(layout) = self.done.get(name) {
            return Ok(layout.clone());
        }
        let wrong = |cause: &str| {
            Error::new(format!("cannot use the definition of `{name}`: {cause}"))
                .help("correct the .msg file")
        };
        let too_deep = || wrong(&format!("types hold each other more than {MAX_DEPTH} deep"));
        let text = match name {
            _ if level > MAX_DEPTH => return Err(too_deep()),
            "time" if level > 1 => "uint32 sec\nuint32 nanosec".to_owned(),
            "duration" if level > 1 => "int32 sec\nint32 nanosec".to_owned(),
            _ => self.definitions.find(name, self.dialect)?,
        };
        if text.len() > MAX_TEXT {
            return Err(wrong(&format!("it is longer than {MAX_TEXT} bytes")));
        }
        let (constants, declared) = parse(&text).map_err(|cause| wrong(&cause))?;
        let package = name.split('/').next().unwrap_or_default();
        let (mut fields, mut names) = (Vec::new(), BTreeSet::new());
        let (mut depth, mut values) = (1, 1usize);
        for declared in declared {
            if declared.type_name == "wstring" {
                return Err(wrong("`wstring` is not supported"));
            }
            if !names.insert(declared.name) {
                return Err(wrong(&format!("two fields are named `{}`", declared.name)));
            }
            let field = self.field(declared, package, level)?;
            let mut own = 1;
            if let Kind::Message(inner) = &field.kind {
                (depth, own) = (depth.max(inner.depth + 1), inner.values);
            }
            let times = if let Count::Fixed(length) = field.count { length.max(1) } else { 1 };
            values = values.saturating_add(own.saturating_mul(times));
            fields.push(field);
        }
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if values > MAX_VALUES {
            return Err(wrong(&format!("it has more than {MAX_VALUES} values")));
        }
        let (name, dialect) = (name.to_owned(), self.dialect);
        let layout = Arc::new(Layout { name, dialect, constants, fields, depth, values });
        self.done.insert(layout.name.clone(), layout.clone());
        Ok(layout)
    }

    fn field(&mut self, declared: Declared<'_>, package: &str, level: usize) -> Result<Field> {
        let mut type_name = short(declared.type_name);
        let kind = if let Some(number) = Number::named(&type_name, self.dialect) {
            Kind::Number(number)
        } else if type_name == "string" {
            Kind::Text(declared.longest)
        } else {
            type_name = match (type_name.as_str(), self.dialect) {
                ("time" | "builtin_interfaces/Time", Dialect::Ros1) => "time".into(),
                ("duration" | "builtin_interfaces/Duration", Dialect::Ros1) => "duration".into(),
                ("time", _) => "builtin_interfaces/Time".into(),
                ("duration", _) => "builtin_interfaces/Duration".into(),
                ("Header", _) => "std_msgs/Header".into(),
                (name, _) if name.contains('/') => name.into(),
                (name, _) => format!("{package}/{name}"),
            };
            Kind::Message(self.layout(&type_name, level + 1)?)
        };
        let Declared { name, count, default, .. } = declared;
        Ok(Field { name: name.into(), type_name, kind, count, default })
    }
}
