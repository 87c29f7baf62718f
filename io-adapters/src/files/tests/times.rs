//! Times as loggers and spreadsheets spell them.

use super::*;

fn times_with(cells: &[&str], set: impl FnOnce(Reader) -> Reader) -> Outcome<Reading> {
    let rows: String = cells.iter().map(|cell| format!("{cell};a;1\n")).collect();
    read_with("a.csv", format!("time;key;value\n{rows}"), set)
}

fn times(cells: &[&str]) -> Outcome<Reading> {
    times_with(cells, |reader| reader)
}

fn shown(outcome: &Outcome<Reading>) -> Vec<String> {
    outcome.items().iter().map(|reading| reading.time.to_string()).collect()
}

#[test]
fn common_spellings_give_the_same_instant() {
    for cell in [
        "2024-03-31T14:05:00Z",
        "2024-03-31 14:05",
        "2024-03-31t16:05:00.000+02:00",
        "2024-03-31T16:05:00+02:00[Europe/Brussels]",
        "2024-03-31 08:35:00 -0530",
        "2024-03-31 15:05:00+01",
        "2024/3/31 14:05:00 UTC",
        "31.03.2024 14.05.00",
        "31-03-2024, 14:05",
        "3/31/2024 2:05 PM",
        "3/31/24 2:05:00\u{202f}pm",
        "31 Mar 2024 14:05:00",
        "31-MAR-24 14:05",
        "March 31, 2024 14:05",
        "Sun, 31 Mar 2024 14:05:00 GMT",
        "20240331T140500Z",
        "20240331140500",
        "202403311405",
        "1711893900",
        "1711893900000",
        "1711893900000000",
        "1711893900000000000",
        "1.7118939E+12",
        "1,711,893,900.0",
        "1.711.893.900.000",
        "1\u{a0}711\u{a0}893\u{a0}900,0",
    ] {
        // The second row takes the path that remembers the date.
        assert_eq!(shown(&times(&[cell, cell])), ["2024-03-31T14:05:00Z"; 2], "{cell}");
    }
}

#[test]
fn edge_cases_are_exact() {
    for (cell, expected) in [
        ("1568981880.363326072", "2019-09-20T12:18:00.363326072Z"),
        ("1568981880363,5", "2019-09-20T12:18:00.3635Z"),
        ("9.50000000000000000000001", "1970-01-01T00:00:09.5Z"),
        ("-1.5", "1969-12-31T23:59:58.5Z"),
        ("0", "1970-01-01T00:00:00Z"),
        ("1950-01-02", "1950-01-02T00:00:00Z"),
        ("20240331", "2024-03-31T00:00:00Z"),
        ("2024-02-29 24:00", "2024-03-01T00:00:00Z"),
        ("2024-02-29 12:30 AM", "2024-02-29T00:30:00Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59.999999999Z"),
        ("2024-03-01 10:00:00,1234567891", "2024-03-01T10:00:00.123456789Z"),
    ] {
        assert_eq!(shown(&times(&[cell])), [expected], "{cell}");
    }
}

#[test]
fn impossible_times_are_rejected() {
    let cells = [
        "2024-03-01",
        "2023-02-29",
        "2024-03-01 25:00",
        "2024-03-01 10:61",
        "2024-03-01 10:00 CET",
        "2024-03-01 13:00 PM",
        "9999-01-01",
        "99999999999",
        "1e99",
        "10:00:00",
        "",
    ];
    assert_eq!(times(&cells).lines(), (3..=12).collect::<Vec<_>>());
}

#[test]
fn a_later_row_settles_day_and_month_however_far_down() {
    for (last, first) in
        [("13/02/2024", "2024-02-01T00:00:00Z"), ("01/13/2024", "2024-01-02T00:00:00Z")]
    {
        let cells = [vec!["01/02/2024"; 20_000], vec![last]].concat();
        assert_eq!(shown(&times(&cells))[0], first);
    }
    assert_eq!(shown(&times(&["11/11/2015 0:00"])), ["2015-11-11T00:00:00Z"]);
}

#[test]
fn an_ambiguous_date_offers_formats_that_work() {
    for (cell, format, expected) in [
        ("1/02/2024 3:04 PM", "%m/%d/%Y %I:%M %p", "2024-01-02T15:04:00Z"),
        ("21.04.08 23:00:00.5+02:00", "%y.%m.%d %H:%M:%S.%f%:z", "2021-04-08T21:00:00.5Z"),
        ("01-02-2024", "%d-%m-%Y", "2024-02-01T00:00:00Z"),
    ] {
        times(&[cell]).assert_fails(&format!("--time-format '{format}'"));
        assert_eq!(
            shown(&times_with(&[cell], |it| it.time_format(format.parse().ok()))),
            [expected]
        );
    }
    times(&["13/01/2024", "01/13/2024", "01/02/2024"]).assert_fails("line 4");
}

#[test]
fn a_spreadsheet_serial_is_not_taken_for_seconds() {
    let cells = ["42195.6", "42195.6097222222"];
    times(&cells).assert_fails("--time-format excel");
    let outcome = times_with(&cells, |it| it.time_format("excel".parse().ok()));
    assert_eq!(shown(&outcome), ["2015-07-10T14:24:00Z", "2015-07-10T14:38:00Z"]);
    let outcome = times_with(&["1500"], |it| it.time_format("ms".parse().ok()));
    assert_eq!(shown(&outcome), ["1970-01-01T00:00:01.5Z"]);
}

#[test]
fn a_wrong_format_or_zone_is_refused() {
    for format in ["%H:%M", "yyyy-MM-dd", "%Y-%m-%d %!"] {
        assert!(format.parse::<crate::files::TimeFormat>().is_err(), "{format}");
    }
    let error = "Europe/Brusels".parse::<crate::files::TimeZone>().unwrap_err();
    assert!(error.to_string().contains("did you mean `Europe/Brussels`?"), "{error}");
}

/// The UTC times of day of local ones in Brussels.
fn in_brussels(day: &str, clocks: &str) -> String {
    let cells: Vec<_> = clocks.split(' ').map(|clock| format!("{day} {clock}")).collect();
    let cells: Vec<_> = cells.iter().map(String::as_str).collect();
    let outcome = times_with(&cells, |it| it.time_zone("Europe/Brussels".parse().unwrap()));
    shown(&outcome).iter().map(|time| &time[11..16]).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_hour_that_repeats_is_read_in_the_order_of_the_rows() {
    for (local, utc) in [
        ("01:50 02:10 02:50 02:05 02:55 03:00 12:00", "23:50 00:10 00:50 01:05 01:55 02:00 11:00"),
        ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
        ("02:00 02:00 02:30 02:30 03:00", "00:00 01:00 00:30 01:30 02:00"),
        ("01:30 01:30 02:30 02:30 02:00 02:00", "23:30 23:30 00:30 00:30 01:00 01:00"),
        ("02:10:05 02:10:04 02:11", "00:10 00:10 00:11"),
    ] {
        assert_eq!(in_brussels("2021-10-31", local), utc);
    }
}

#[test]
fn an_hour_that_was_skipped_is_rejected_and_a_stated_offset_wins() {
    assert_eq!(in_brussels("2021-03-28", "01:59 02:30 03:00 12:00Z"), "00:59 01:00 12:00");
    let outcome = times_with(&["2021-03-28 02:30"], |it| it.time_zone("-05:30".parse().unwrap()));
    assert_eq!(shown(&outcome), ["2021-03-28T08:00:00Z"]);
}

#[test]
fn date_and_time_may_be_two_columns() {
    let columns = Columns::new("d", "v").time_of_day("t");
    let text = "d;t;v\n10/03/2004;18.00.00;1\n10/03/2004;;1\n13/03/2004;1:02;1";
    let outcome = run("a.csv", text, |reader| columns.open(&reader, |it| it));
    assert_eq!(shown(&outcome), ["2004-03-10T18:00:00Z", "2004-03-13T01:02:00Z"]);
}

#[test]
fn a_time_of_day_alone_asks_for_the_date() {
    read("a.csv", "time,key,value\n10:00:01,a,1\n").assert_fails("no date; give --time twice");
}
