//! Settings as a tree of values that each remember where they were written.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use rhea_core::{Error, Result};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::suggest::nearest;

/// A value, with its dotted key and the line or variable that set it.
#[derive(Clone)]
pub(super) struct Value {
    kind: Kind,
    key: String,
    origin: String,
}

#[derive(Clone)]
enum Kind {
    Text(String),
    /// A number or a boolean, as written.
    Bare(String),
    /// The value of an environment variable, which is whatever its key needs.
    Variable(String),
    List(Vec<Value>),
    Table(BTreeMap<String, Value>),
}

fn dotted(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

/// The text of a file, and what to call it in messages.
struct Document<'a> {
    name: &'a str,
    text: &'a str,
}

impl Document<'_> {
    fn origin(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}, line {line}", self.name)
    }

    fn table(&self, table: &DeTable<'_>, key: &str) -> Kind {
        let entries = table.iter().map(|(name, value)| {
            let origin = self.origin(name.span().start);
            let name = name.get_ref().to_string();
            let value = Value { origin, ..self.value(value, dotted(key, &name)) };
            (name, value)
        });
        Kind::Table(entries.collect())
    }

    fn value(&self, value: &Spanned<DeValue<'_>>, key: String) -> Value {
        let kind = match value.get_ref() {
            DeValue::String(text) => Kind::Text(text.to_string()),
            DeValue::Array(list) => {
                Kind::List(list.iter().map(|element| self.value(element, key.clone())).collect())
            }
            DeValue::Table(table) => self.table(table, &key),
            _ => Kind::Bare(self.text.get(value.span()).unwrap_or_default().replace('_', "")),
        };
        Value { kind, key, origin: self.origin(value.span().start) }
    }
}

impl Value {
    /// The tree of the TOML document `text`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let document = Document { name, text };
        let table = DeTable::parse(text).map_err(|fault| {
            let origin = document.origin(fault.span().map_or(0, |span| span.start));
            Error::new(format!("{origin}: {}", fault.message().trim_end()))
                .help("the file must be TOML, in which text and durations are in quotes")
        })?;
        Ok(Self {
            kind: document.table(table.get_ref(), ""),
            key: String::new(),
            origin: name.into(),
        })
    }

    /// Applies a variable such as `RHEA__LINKS__DELIVERY`, whose `path` is `LINKS__DELIVERY`.
    pub fn set_from_variable(&mut self, variable: &str, path: &str, text: &str) -> Result<()> {
        let origin = format!("the variable {variable}");
        let mut place = self;
        for part in path.split("__") {
            let Kind::Table(entries) = &mut place.kind else {
                return Err(Error::new(format!("{origin}: `{}` is not a table", place.key))
                    .help("remove the variable, and set this in rhea.toml"));
            };
            // A variable's name can hold neither small letters nor dashes everywhere.
            let part = part.to_lowercase();
            let same =
                entries.keys().find(|name| name.to_lowercase().replace(['-', '.'], "_") == part);
            let name = same.cloned().unwrap_or(part);
            let (key, kind) = (dotted(&place.key, &name), Kind::Table(BTreeMap::new()));
            place = entries.entry(name).or_insert(Self { kind, key, origin: origin.clone() });
        }
        (place.kind, place.origin) = (Kind::Variable(text.to_owned()), origin);
        Ok(())
    }

    /// An error about this value.
    pub fn fault(&self, cause: impl Display, help: impl Display) -> Error {
        Error::new(format!("{}: {cause}", self.origin)).help(help)
    }

    fn expected(&self, what: &str, example: &str) -> Error {
        let name = self.key.rsplit('.').next().unwrap_or_default();
        self.fault(
            format!("`{}` must be {what}", self.key),
            format!("write it like `{name} = {example}`"),
        )
    }

    pub fn text(&self) -> Result<String> {
        match &self.kind {
            Kind::Text(text) | Kind::Variable(text) if !text.is_empty() => Ok(text.clone()),
            _ => Err(self.expected("text in quotes, and not empty", "\"...\"")),
        }
    }

    /// Text that must be one of `valid`. `what` says what those are.
    pub fn one_of<'a>(
        &self,
        what: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Result<String> {
        let (name, valid) = (self.text()?, Vec::from_iter(valid));
        if valid.contains(&name.as_str()) {
            return Ok(name);
        }
        Err(self.fault(format!("there is no {what} named `{name}`"), nearest(&name, &valid)))
    }

    fn bare<T: std::str::FromStr>(&self) -> Option<T> {
        match &self.kind {
            Kind::Bare(text) | Kind::Variable(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    pub fn flag(&self) -> Result<bool> {
        self.bare().ok_or_else(|| self.expected("true or false", "true"))
    }

    pub fn count(&self) -> Result<usize> {
        self.bare()
            .filter(|count| *count > 0)
            .ok_or_else(|| self.expected("a whole number above 0", "4"))
    }

    pub fn positive(&self) -> Result<f64> {
        let number = self.bare().filter(|number: &f64| number.is_finite() && *number > 0.0);
        number.ok_or_else(|| self.expected("a number above 0", "1.5"))
    }

    pub fn duration(&self) -> Result<Duration> {
        let duration = self.text().ok().and_then(|text| humantime::parse_duration(&text).ok());
        duration.ok_or_else(|| self.expected("a duration with its unit", "\"40ms\""))
    }

    /// A duration above zero.
    pub fn period(&self) -> Result<Duration> {
        let period = Some(self.duration()?).filter(|period| !period.is_zero());
        period.ok_or_else(|| self.expected("longer than zero", "\"1s\""))
    }

    pub fn bytes<T: TryFrom<u64>>(&self) -> Result<T> {
        let size = self.bare().or_else(|| parse_size(&self.text().ok()?)).filter(|size| *size > 0);
        let size = size.ok_or_else(|| self.expected("a size above 0", "\"64MiB\""))?;
        T::try_from(size).map_err(|_| self.expected("a size that fits in memory", "\"64MiB\""))
    }

    /// The elements of a list. In a variable they are separated by commas.
    pub fn list(&self) -> Result<Vec<Self>> {
        match &self.kind {
            Kind::List(list) => Ok(list.clone()),
            Kind::Variable(text) => {
                let parts =
                    text.split(',').map(|part| part.trim_matches([' ', '[', ']', '"', '\'']));
                let element =
                    |part: &str| Self { kind: Kind::Variable(part.into()), ..self.clone() };
                Ok(parts.filter(|part| !part.is_empty()).map(element).collect())
            }
            _ => Err(self.expected("a list", "[...]")),
        }
    }

    /// The entries of a table whose keys are the user's own.
    pub fn entries(&self) -> Result<&BTreeMap<String, Self>> {
        match &self.kind {
            Kind::Table(entries) => Ok(entries),
            _ => Err(self.fault(
                format!("`{}` must be a table", self.key),
                format!("write `[{}]`, with its keys on the lines below", self.key),
            )),
        }
    }

    /// The entries of a table that may have only the keys `valid`.
    pub fn table(&self, valid: &[&str]) -> Result<&BTreeMap<String, Self>> {
        let entries = self.entries()?;
        match entries.iter().find(|(name, _)| !valid.contains(&name.as_str())) {
            None => Ok(entries),
            Some((name, value)) => {
                Err(value.fault(format!("unknown key `{}`", value.key), nearest(name, valid)))
            }
        }
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let unit = match unit.to_ascii_lowercase().as_str() {
        "b" => 1u64,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    Some((number.trim().parse::<f64>().ok()? * unit as f64) as u64)
}
