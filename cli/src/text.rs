//! Tables and labelled lines for a terminal.

use std::fmt;
use std::io::{self, IsTerminal, Write};

use crate::output::Format;

/// `text` without anything that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    let shown = |c: char| match c.is_control() && c != '\t' && c != '\n' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(shown).collect()
}

/// `text` with its later lines indented.
pub(crate) fn hanging(text: &str) -> String {
    printable(text.trim_end()).replace('\n', "\n    ")
}

/// Writes `rows` under `headings`, in aligned columns.
pub(crate) fn table(
    f: &mut fmt::Formatter<'_>,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> fmt::Result {
    let rows = [headings.iter().map(|it| it.to_string()).collect()].into_iter().chain(rows);
    let clean = |row: Vec<String>| Vec::from_iter(row.iter().map(|cell| printable(cell)));
    let rows: Vec<_> = rows.map(clean).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..headings.len()).filter_map(width));
    for row in &rows {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(f, "{}", String::from_iter(cells).trim_end())?;
    }
    Ok(())
}

/// Writes the lines of several machines side by side.
pub(crate) struct Labels {
    machines: Vec<String>,
    width: usize,
    format: Format,
}

impl Labels {
    pub fn new(machines: Vec<String>, format: Format) -> Self {
        let width = machines.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        Self { machines, width, format }
    }

    pub fn write(
        &self,
        mut output: impl Write + IsTerminal,
        machine: &str,
        line: &str,
    ) -> io::Result<()> {
        let label = format!("{:1$} |", printable(machine), self.width);
        let text = match self.format {
            Format::Json => serde_json::json!({ "machine": machine, "line": line }).to_string(),
            Format::Text if output.is_terminal() && std::env::var_os("NO_COLOR").is_none() => {
                const COLOURS: [u8; 5] = [36, 33, 35, 32, 34];
                let place = self.machines.iter().position(|name| name == machine).unwrap_or(0);
                format!(
                    "\x1b[{}m{label}\x1b[0m {}",
                    COLOURS[place % COLOURS.len()],
                    printable(line)
                )
            }
            Format::Text => format!("{label} {}", printable(line)),
        };
        output.write_all((text + "\n").as_bytes())
    }
}
