//! The command line.

use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use rhea::Endpoint;
use rhea::files::{Columns, Decimal, Encoding, Reader, TimeFormat, TimeZone};

/// Windowed statistics of sensor readings, read on the machine with the skill `sensors` and written
/// on the one with `store`. Without --input, it reads a day of generated readings.
#[derive(Clone, Parser)]
#[command(name = "sensors")]
pub struct Options {
    /// A .csv, .tsv, .txt, .dat or .jsonl file (each also .gz), - for JSON Lines on stdin,
    /// mqtt://HOST/TOPIC, zenoh://HOST/KEY, ros2:/TOPIC, ros1:/TOPIC or FILE.mcap#/TOPIC
    #[arg(long, value_name = "ENDPOINT", requires_all = ["time", "value", "window"])]
    pub input: Option<Endpoint>,
    /// The column or dotted JSON path of the time; twice if date and time are two columns
    #[arg(long, value_name = "COLUMN")]
    pub time: Vec<String>,
    /// The column that names the sensor; of a message, also `topic` or a level such as `topic.1`
    #[arg(long, value_name = "COLUMN")]
    pub key: Option<String>,
    /// The column of the value
    #[arg(long, value_name = "COLUMN")]
    pub value: Option<String>,
    /// The length of a window, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = length)]
    pub window: Option<Duration>,
    /// How often a window starts [default: as the one before ends]
    #[arg(long, value_name = "DURATION", value_parser = length)]
    pub slide: Option<Duration>,
    /// How far a row may be behind its sensor's newest and still count
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    pub lateness: Duration,
    /// On a live input, how long a sensor may be quiet before the clock closes its windows
    /// [default: the window's length, and at least 5s]
    #[arg(long, value_name = "DURATION", value_parser = length)]
    pub idle_after: Option<Duration>,
    /// Leave out values below this
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = number)]
    pub min: Option<f64>,
    /// Leave out values above this
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = number)]
    pub max: Option<f64>,
    /// How times are spelt: a format such as '%d/%m/%Y %H:%M', or s, ms, us, ns or excel
    #[arg(long, value_name = "STRFTIME")]
    time_format: Option<TimeFormat>,
    /// The zone of times that state no offset, such as Europe/Brussels or +02:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", allow_hyphen_values = true)]
    time_zone: TimeZone,
    /// The decimal mark, point or comma, where the file leaves it ambiguous
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// The encoding, where it is not UTF-8, UTF-16 or Windows-1252
    #[arg(long, value_name = "LABEL")]
    encoding: Option<Encoding>,
    /// Read a table or JSON Lines at this pace
    #[arg(long, value_name = "ROWS_PER_SECOND", value_parser = rate)]
    rate: Option<f64>,
    /// Spread the sensors over the machines with the skill `compute`
    #[arg(long)]
    pub partition: bool,
    /// Where the results go: an endpoint as for --input, http://HOST/PATH, or - for stdout
    #[arg(long, value_name = "ENDPOINT", default_value = "-")]
    pub output: Endpoint,
    #[command(flatten)]
    pub rhea: rhea::Args,
}

impl Options {
    /// Parses the command line, or exits with 2.
    pub fn checked() -> Self {
        let options = Self::parse();
        if let Err(cause) = options.check() {
            Self::command().error(ErrorKind::ArgumentConflict, cause).exit();
        }
        options
    }

    pub fn names_columns(&self) -> bool {
        !self.time.is_empty() || self.key.is_some() || self.value.is_some()
    }

    fn check(&self) -> Result<(), String> {
        match (&self.input, self.min.zip(self.max)) {
            _ if self.time.len() > 2 => {
                Err("give --time once, or twice for a date and a time".into())
            }
            (_, Some((min, max))) if min > max => Err(format!("--min {min} is above --max {max}")),
            (Some(Endpoint::Http(_)), _) => Err("an HTTP endpoint is an --output only".into()),
            (Some(input), _)
                if self.rate.is_some()
                    && !matches!(input, Endpoint::Table(_) | Endpoint::JsonLines(_)) =>
            {
                Err("--rate paces only a table or JSON Lines".into())
            }
            (Some(input), _) => {
                let report = self.rhea.report.clone().map(Endpoint::JsonLines);
                let mut outputs = report.iter().chain([&self.output]);
                outputs.try_for_each(|it| it.check_is_not(input)).map_err(|it| it.to_string())
            }
            (None, _) if self.names_columns() && self.rhea.machine.is_none() => {
                Err("give the --input that has these columns".into())
            }
            (None, _) => Ok(()),
        }
    }

    /// The columns that the flags name. With an input, they always name some.
    pub fn columns(&self) -> Option<Columns> {
        let columns = Columns::new(self.time.first()?, self.value.as_ref()?);
        Some(columns.time_of_day(self.time.get(1).map(String::as_str)).key(self.key.as_deref()))
    }

    pub fn reader(&self, input: &Endpoint) -> Reader {
        Reader::new(input)
            .time_format(self.time_format.clone())
            .time_zone(self.time_zone.clone())
            .decimal(self.decimal)
            .encoding(self.encoding)
            .rate(self.rate)
    }
}

fn length(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("give a length above zero, such as 10m".into()),
        other => other.map_err(|error| error.to_string()),
    }
}

fn number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it: &f64| !it.is_nan()).ok_or("give a number, such as -40.5")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    number(text).ok().filter(|it| it.is_finite() && *it > 0.0).ok_or("give a number above zero")
}
