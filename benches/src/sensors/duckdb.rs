//! The job of `sensors` as one query of DuckDB's own command.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::WINDOW_SECONDS;
use crate::fetch;

const VERSION: &str = "2.0.1";
const RFC_3339: &str = "%Y-%m-%dT%H:%M:%SZ";

/// DuckDB's makers publish the command in a wheel.
pub fn fetch() -> Result<PathBuf, String> {
    let place = fetch::place(&format!("duckdb-{VERSION}"))?;
    let program = place.join("duckdb_cli/duckdb");
    if !program.is_file() {
        eprintln!("fetching DuckDB {VERSION} (25 MB) into {}", place.display());
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]);
        fetch::execute(pip.arg("--target").arg(&place).arg(format!("duckdb-cli=={VERSION}")))?;
        fetch::execute(Command::new("chmod").arg("+x").arg(&program))?;
    }
    Ok(program)
}

/// It is told the columns' types, and that the order of results is free, as its guide advises.
/// The division is faster than `time_bucket`.
pub fn command(program: &Path, input: &str, output: &str) -> Command {
    let micros = WINDOW_SECONDS * 1_000_000;
    let query = format!(
        "SET threads = 1;
         SET preserve_insertion_order = false;
         SET autoinstall_known_extensions = false;
         SET autoload_known_extensions = false;
         COPY (
             SELECT key, strftime(make_timestamp(slot * {micros}), '{RFC_3339}') AS start,
                    strftime(make_timestamp((slot + 1) * {micros}), '{RFC_3339}') AS \"end\",
                    count, mean, min, max
             FROM (
                 SELECT sensor AS key, epoch_us(time) // {micros} AS slot,
                        count(*) AS count, avg(value) AS mean, min(value) AS min, max(value) AS max
                 FROM read_csv('{input}', header = true, auto_detect = false,
                     columns = {{'time': 'TIMESTAMP', 'sensor': 'VARCHAR', 'value': 'DOUBLE'}})
                 GROUP BY ALL
             )
         ) TO '{output}' (FORMAT json);"
    );
    let mut command = Command::new(program);
    command.args(["-no-init", "-bail", "-c", &query]);
    command
}
