//! Real recordings and exports give the naive result, in one process and in two.

use std::collections::HashSet;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rhea_system_tests::shared::shared;

use super::naive::{Expected, Row, Windows};
use super::*;

/// A file, how `sensors` is told to read it, and how this test does.
struct Case {
    file: &'static str,
    /// Separated by `|`, since names hold spaces.
    flags: &'static str,
    windows: Windows,
    lines_above_data: usize,
    separator: char,
    key: Option<usize>,
    value: usize,
    rejected: usize,
}

impl Case {
    fn new(file: &'static str, flags: &'static str, key: Option<usize>, value: usize) -> Self {
        let windows = Windows::of(3600);
        Self { file, flags, windows, lines_above_data: 1, separator: ',', key, value, rejected: 0 }
    }

    fn check(self, mut time: impl FnMut(&[&str]) -> Timestamp) {
        let Some(path) = shared(&format!("data/{}", self.file)) else { return };
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.lines().skip(self.lines_above_data);
        let rows = lines.filter(|line| !line.starts_with(';')).filter_map(|line| {
            let cells: Vec<_> = line.split(self.separator).collect();
            let (time, key) = (time(&cells), self.key.map_or("", |key| cells[key]).to_owned());
            Some(Row { time, key, value: cells[self.value].replace(',', ".").parse().ok()? })
        });
        let rows: Vec<_> = rows.collect();
        let expected = Expected::of(&rows, self.windows);
        let read = rows.len() + self.rejected;
        let counts =
            format!("{read} rows read, {} late, {} rejected", expected.late, self.rejected);
        let windows = self.windows.flags();
        let reading = |site: &Site, flags: &str| {
            let mut command = site.command(&format!("{windows} {flags}"));
            Process::start(command.arg("--input").arg(&path).args(self.flags.split('|')))
        };

        expected.assert_is(&reading(&Site::new(), "").wait().assert(0, &[&counts]).stdout);

        for edge_is_first in [true, false] {
            let site = Site::with_two_machines();
            let edge = || reading(&site, "--machine edge");
            // The server has neither the file nor its columns.
            let server = || {
                let flags =
                    "--machine server --report report.json --input none.csv --time t --value v";
                site.start(&format!("{windows} {flags}"))
            };
            let mut first = if edge_is_first { edge() } else { server() };
            first.wait_for_stderr("waiting");
            let (edge, server) = if edge_is_first { (first, server()) } else { (edge(), first) };
            assert_eq!(edge.wait().assert(0, &[&counts]).stdout, "");
            expected.assert_is(&server.wait().assert(0, &[]).stdout);
            let links = site.report("report.json")["links"].take();
            let [link] = &links.as_array().unwrap()[..] else { panic!("not one link: {links}") };
            assert_eq!((&link["from"], &link["to"]), (&"edge".into(), &"server".into()));
            assert_eq!(link["items"], expected.windows.len(), "the link carries results");
        }
    }
}

fn utc(format: &str, text: &str) -> Timestamp {
    TimeZone::UTC.to_timestamp(DateTime::strptime(format, text).unwrap()).unwrap()
}

fn iso(cells: &[&str]) -> Timestamp {
    utc("%Y-%m-%d %H:%M:%S", cells[0])
}

#[test]
fn library_motes_in_sliding_windows() {
    let flags = "--time|time_ms|--key|mote|--value|temperature";
    let windows = Windows { slide: 900, ..Windows::of(3600) };
    Case { windows, ..Case::new("sensors/library-motes.csv", flags, Some(1), 6) }
        .check(|cells| Timestamp::from_millisecond(cells[0].parse().unwrap()).unwrap());
}

#[test]
fn ble_receivers_whose_ids_look_like_numbers() {
    let flags = "--time|time|--key|receiver|--value|rssi";
    let windows = Windows::of(10);
    Case { windows, ..Case::new("sensors/ble-receivers.csv", flags, Some(1), 3) }.check(|cells| {
        let (seconds, fraction) = cells[0].split_once('.').unwrap_or((cells[0], ""));
        Timestamp::from_nanosecond(format!("{seconds}{fraction:0<9}").parse().unwrap()).unwrap()
    });
}

#[test]
fn traffic_with_gaps() {
    let flags = "--time|timestamp|--key|sensor|--value|value";
    Case::new("sensors/traffic.csv", flags, Some(1), 2).check(iso);
}

#[test]
fn machine_temperature_out_of_order() {
    for lateness in [0, 1800] {
        let flags = "--time|timestamp|--value|value";
        let windows = Windows { lateness, ..Windows::of(3600) };
        Case { windows, ..Case::new("sensors/machine-temperature.csv", flags, None, 1) }.check(iso);
    }
}

#[test]
fn air_quality_with_two_time_columns() {
    let case =
        Case::new("saved/air-quality-uci.csv", "--time|Date|--time|Time|--value|T", None, 12);
    Case { separator: ';', windows: Windows { min: -100.0, ..Windows::of(86_400) }, ..case }
        .check(|cells| utc("%d/%m/%Y %H.%M.%S", &cells[..2].join(" ")));
}

#[test]
fn hobo_with_a_title_row() {
    let flags = "--time|Date Time, GMT+02:00|--time-format|%y.%m.%d %H:%M:%S|\
                 --value|Temp, °C (LGR S/N: 20024354, SEN S/N: 20024354)";
    Case { lines_above_data: 2, ..Case::new("saved/hobo-title-row.csv", flags, None, 2) }
        .check(|cells| utc("%Y.%m.%d %H:%M:%S", &format!("20{}", cells[1])));
}

#[test]
fn hobo_with_the_day_first() {
    let flags = "--time|Date Time|--value|Temp (°C) LGR S/N: 20024338,  #20024338";
    Case { separator: ';', ..Case::new("saved/hobo-day-first.csv", flags, None, 1) }
        .check(|cells| utc("%d.%m.%Y %H:%M:%S", cells[0]));
}

#[test]
fn campbell_with_rows_of_units() {
    let case =
        Case::new("saved/campbell-toa5.csv", "--time|TIMESTAMP|--value|Temp_C_Avg", None, 12);
    Case { lines_above_data: 4, rejected: 2, ..case }
        .check(|cells| utc("%m/%d/%Y %H:%M", cells[0]));
}

#[test]
fn fluvius_in_local_time() {
    let flags = "--time|Van datum|--time|Van tijdstip|--key|Register|--value|Volume|\
                 --time-zone|Europe/Brussels";
    let case = Case::new("saved/fluvius-meter.csv", flags, Some(7), 8);
    let (zone, mut seen) = (TimeZone::get("Europe/Brussels").unwrap(), HashSet::new());
    Case { separator: ';', rejected: 2566, ..case }.check(|cells| {
        let local = DateTime::strptime("%d-%m-%Y %H:%M:%S", cells[..2].join(" ")).unwrap();
        let either = zone.to_ambiguous_timestamp(local);
        let is_first = seen.insert((local, cells[7].to_owned()));
        if is_first { either.earlier().unwrap() } else { either.later().unwrap() }
    });
}
