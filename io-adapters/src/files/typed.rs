//! Reads each row as a type of the user's.

use rhea_core::Data;

use super::cells::{CellError, Column, Row, field_names};
use super::fault::Fault;
use super::json_rows::{JsonRows, explain};
use super::number::Numbers;
use super::options::Reader;
use super::parser::{Parser, parser};
use super::table::Table;
use super::time::{TimeColumns, Times};

pub(super) fn open<T: Data>(reader: &Reader) -> Result<Box<dyn Parser<T>>, Fault> {
    if !reader.is_table {
        return Ok(parser(&reader.input, JsonRows::open(&reader.input, &[])?, |row, items| {
            let item = serde_json::from_str(row.text());
            item.map(|item| items.push(item)).map_err(|error| explain(row.text(), &error))
        }));
    }
    let fields = field_names::<T>();
    let table = Table::open(&reader.input, fields)?;
    let mut columns = columns(&table, fields, reader)?;
    Ok(parser(&reader.input, table, move |table, items| {
        let item = T::deserialize(Row { table, columns: &mut columns });
        item.map(|item| items.push(item)).map_err(|error| match error {
            CellError::Fault(fault) => fault,
            CellError::MissingField(name) => table.header().lacks(name),
        })
    }))
}

/// The table's columns, each under the name of the field that it matches, or else its own.
fn columns(table: &Table, fields: &[&str], reader: &Reader) -> Result<Vec<Column>, Fault> {
    let mut names = table.header().names.clone();
    for &field in fields {
        if let Some(position) = table.header().position(field)?
            && !fields.contains(&names[position].as_str())
        {
            names[position] = field.into();
        }
    }
    let named = names.into_iter().enumerate().filter(|(_, name)| !name.is_empty());
    let column = |(position, field)| Column {
        field,
        position,
        numbers: Numbers::new(reader.decimal),
        times: Times::new(TimeColumns { first: position, second: None }, reader),
    };
    Ok(named.map(column).collect())
}
