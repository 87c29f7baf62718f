//! Which changes of a type leave its old values readable.

use std::fmt;

use super::{Field, Shape};

pub(super) struct Misfit {
    /// The names of the fields around it, the innermost first.
    path: Vec<String>,
    cause: String,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: Vec<_> = self.path.iter().rev().map(String::as_str).collect();
        match path.is_empty() {
            true => write!(f, "the value {}", self.cause),
            false => write!(f, "`{}` {}", path.join("."), self.cause),
        }
    }
}

type Fit = Result<(), Misfit>;

fn misfit(cause: impl Into<String>) -> Fit {
    Err(Misfit { path: Vec::new(), cause: cause.into() })
}

fn inside(name: &str, fit: Fit) -> Fit {
    fit.map_err(|mut misfit| {
        misfit.path.push(name.to_owned());
        misfit
    })
}

/// Which fields and variants are found by their names, and not by their places.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    All,
    AllButKeys,
    None,
}

pub(super) fn reads(new: &Shape, old: &Shape, naming: Naming) -> Fit {
    use Shape::*;
    let by_name = naming != Naming::None;
    match (new, old) {
        (Unknown, _) | (_, Unknown) => Ok(()),
        (Option(new), Option(old)) | (List(new), List(old)) => reads(new, old, naming),
        (Option(new), old) if by_name && *old != Unit => reads(new, old, naming),
        (Map(key, value), Map(old_key, old_value)) => {
            let of_keys = if naming == Naming::AllButKeys { Naming::None } else { naming };
            reads(key, old_key, of_keys).and_then(|()| reads(value, old_value, naming))
        }
        (Tuple(new), Tuple(old)) if new.len() == old.len() => {
            new.iter().zip(old).try_for_each(|(new, old)| reads(new, old, naming))
        }
        (Struct(new), Struct(old)) if by_name => named_fields(new, old, naming),
        (Struct(new), Struct(old)) => placed_fields(new, old),
        (Enum(new), Enum(old)) => old.iter().enumerate().try_for_each(|(place, (name, old))| {
            let fit = match new.iter().position(|(own, _)| own == name) {
                Some(found) if by_name || found == place => reads(&new[found].1, old, naming),
                Some(_) => misfit("has moved among its variants"),
                None => misfit("is a variant no more"),
            };
            inside(name, fit)
        }),
        (Signed(new), Signed(old)) | (Unsigned(new), Unsigned(old)) | (Float(new), Float(old))
            if by_name && new > old =>
        {
            Ok(())
        }
        (Signed(new), Unsigned(old)) if by_name && new > old => Ok(()),
        _ if new == old => Ok(()),
        _ => misfit(format!("was {}, and is now {}", describe(old), describe(new))),
    }
}

impl Field {
    fn answers_to(&self, old: &Self) -> bool {
        self.name == old.name || self.aliases.contains(&old.name)
    }
}

fn named_fields(new: &[Field], old: &[Field], naming: Naming) -> Fit {
    let mut added = None;
    for field in new {
        match old.iter().find(|old| field.answers_to(old)) {
            Some(old) => inside(&field.name, reads(&field.shape, &old.shape, naming))?,
            None if field.required => {
                inside(&field.name, misfit("is new, and has no `#[serde(default)]`"))?;
            }
            None => added = Some(&field.name),
        }
    }
    // Taking back an added field must fit, or an upgrade could not be undone.
    let mut gone = old.iter().filter(|old| !new.iter().any(|field| field.answers_to(old)));
    gone.try_for_each(|gone| match added {
        Some(added) => inside(
            &gone.name,
            misfit(format!("is gone, and if it is now `{added}`, that needs a `#[serde(alias)]`")),
        ),
        None if gone.required => inside(&gone.name, misfit("is gone")),
        None => Ok(()),
    })
}

fn placed_fields(new: &[Field], old: &[Field]) -> Fit {
    const WHY: &str = "and the format does not name its fields";
    (0..new.len().max(old.len())).try_for_each(|place| match (new.get(place), old.get(place)) {
        (Some(new), Some(old)) if new.answers_to(old) => {
            inside(&new.name, reads(&new.shape, &old.shape, Naming::None))
        }
        (Some(new), _) => inside(&new.name, misfit(format!("is new or has moved, {WHY}"))),
        (None, old) => {
            old.map_or(Ok(()), |old| inside(&old.name, misfit(format!("is gone, {WHY}"))))
        }
    })
}

fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Unknown => "unknown".into(),
        Shape::Unit => "`()`".into(),
        Shape::Bool => "`bool`".into(),
        Shape::Signed(bits) => format!("`i{bits}`"),
        Shape::Unsigned(bits) => format!("`u{bits}`"),
        Shape::Float(bits) => format!("`f{bits}`"),
        Shape::Text => "text".into(),
        Shape::Bytes => "bytes".into(),
        Shape::Option(_) => "an option".into(),
        Shape::List(_) => "a list".into(),
        Shape::Tuple(parts) => format!("a tuple of {}", parts.len()),
        Shape::Map(..) => "a map".into(),
        Shape::Struct(_) => "a struct".into(),
        Shape::Enum(_) => "an enum".into(),
    }
}
