//! The job of `sensors` as a loop on the `csv` crate, for a clean file whose rows are in order.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use foldhash::HashMap;
use jiff::fmt::temporal::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use super::{Statistics, WINDOW_SECONDS};

struct Open {
    window: i64,
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
}

impl Open {
    fn new(window: i64, value: f64) -> Self {
        Self { window, count: 1, sum: value, min: value, max: value }
    }

    fn write(&self, key: &[u8], output: &mut impl Write) -> Result<(), Box<dyn Error>> {
        let start = Timestamp::from_second(self.window * WINDOW_SECONDS)?;
        let statistics = Statistics {
            key: str::from_utf8(key)?.to_owned(),
            start: start.to_string(),
            end: (start + SignedDuration::from_secs(WINDOW_SECONDS)).to_string(),
            count: self.count,
            mean: self.sum / self.count as f64,
            min: self.min,
            max: self.max,
        };
        serde_json::to_writer(&mut *output, &statistics)?;
        Ok(output.write_all(b"\n")?)
    }
}

pub fn run(input: &Path, output: &Path) -> Result<(), Box<dyn Error>> {
    let (mut rows, mut row) = (csv::Reader::from_path(input)?, csv::ByteRecord::new());
    let mut output = BufWriter::new(File::create(output)?);
    let (mut sensors, times) = (HashMap::<Vec<u8>, Open>::default(), DateTimeParser::new());
    while rows.read_byte_record(&mut row)? {
        let window = times.parse_timestamp(&row[0])?.as_second().div_euclid(WINDOW_SECONDS);
        let (key, value) = (&row[1], str::from_utf8(&row[2])?.parse::<f64>()?);
        match sensors.get_mut(key) {
            Some(open) if open.window == window => {
                (open.count, open.sum) = (open.count + 1, open.sum + value);
                (open.min, open.max) = (open.min.min(value), open.max.max(value));
            }
            Some(open) => {
                std::mem::replace(open, Open::new(window, value)).write(key, &mut output)?
            }
            None => drop(sensors.insert(key.to_vec(), Open::new(window, value))),
        }
    }
    sensors.iter().try_for_each(|(key, open)| open.write(key, &mut output))?;
    Ok(output.flush()?)
}
