//! Each mistake gets a message with its cause and its fix, and the right exit status.

use std::net::TcpListener;

use super::*;

fn site() -> Site {
    Site::new().with("in.csv", THREE_ROWS)
}

#[test]
fn a_missing_file_is_named_and_the_old_output_is_kept() {
    let site = Site::new().with("in2.csv", THREE_ROWS).with("out.jsonl", "old");
    site.run(&format!("{FLAGS} --output out.jsonl"))
        .assert(1, &["cannot read `in.csv`: there is no such file", "did you mean `in2.csv`?"]);
    assert_eq!(site.read("out.jsonl"), "old");
}

#[test]
fn a_missing_column_lists_the_columns() {
    Site::new()
        .with("in.csv", "time,humidity\n1,2\n")
        .run("--input in.csv --time time --value humidty --window 1s")
        .assert(
            1,
            &["no column `humidty`", "`time`, `humidity`", "help: did you mean `humidity`?"],
        );
}

#[test]
fn a_failure_on_the_edge_reaches_the_server() {
    let site = Site::with_two_machines();
    let machines = ["edge", "server"].map(|name| site.start(&format!("{FLAGS} --machine {name}")));
    for machine in machines {
        machine.wait().assert(1, &["cannot read `in.csv`"]);
    }
}

#[test]
fn a_bad_row_is_reported_with_its_line_and_the_rest_are_processed() {
    let site = Site::new().with("in.csv", "t,v\n1,5\n2,NA\n2,6\n11,7\n3,1\n");
    let exit = site.run(FLAGS);
    exit.assert(0, &["line 3 of `in.csv`", "`NA`", "5 rows read, 1 late, 1 rejected"]);
    assert_eq!(exit.stdout, format!("{FIRST_WINDOW}\n{SECOND_WINDOW}\n"));
}

#[test]
fn an_ambiguous_date_names_the_flag() {
    let site = Site::new().with("in.csv", "t,v\n01/02/2024,5\n");
    site.run(FLAGS).assert(1, &["line 2", "--time-format '%d/%m/%Y'"]);
}

#[test]
fn a_misspelt_key_gets_its_line_and_the_nearest_name() {
    let site = site().with("rhea.toml", "[machines.edge]\nskils = ['sensors']\n");
    site.run(FLAGS).assert(2, &["rhea.toml, line 2", "skils`", "did you mean `skills`?"]);
}

#[test]
fn a_skill_that_no_machine_offers_is_named() {
    let site =
        site().with("rhea.toml", "coordinator = 'edge'\n[machines.edge]\nskills = ['sensors']\n");
    site.run(FLAGS).assert(2, &["`store`", "no machine offers", "help:"]);
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let exit = Site::listening_at(&address).run(&format!("{FLAGS} --machine server"));
    assert!(matches!(exit.code, Some(1 | 2)), "{exit:?}");
    assert!([&*address, "in use", "help:"].iter().all(|it| exit.stderr.contains(it)), "{exit:?}");
}

#[test]
fn machines_with_different_parameters_say_which() {
    for (flags, shown) in [
        ("--window 20s", "tumbling 20s"),
        ("--window 10s --slide 5s", "5s"),
        ("--window 10s --lateness 7s", "7s"),
        ("--window 10s --min -3", "-3"),
        ("--window 10s --max 99", "99"),
    ] {
        let site = Site::with_two_machines().with("in.csv", THREE_ROWS);
        let mut server = site.start(&format!("{FLAGS} --machine server"));
        let edge = site.start(&format!("--input in.csv --time t --value v {flags} --machine edge"));
        edge.wait().assert(2, &["`server`", shown, "help:"]);
        server.wait_for_stderr(shown);
        assert_eq!(server.stdout(), "");
    }
}

#[test]
fn wrong_flags_exit_with_2() {
    let site = site();
    for (flags, named) in [
        ("--window 0s", "--window"),
        ("--window 10", "--window"),
        ("--window 1s --slide 0s", "--slide"),
        ("--window 1s --min 2 --max 1", "--min"),
        ("--window 1s --max NaN", "--max"),
        ("--window 1s --rate 0", "--rate"),
        ("--window 1s --time a --time b", "--time"),
        ("--window 1s --time-zone Mars/Olympus", "--time-zone"),
        ("--window 1s --time-format %H", "--time-format"),
        ("--window 1s --output out.xlsx", "--output"),
        ("--window 1s --output ./in.csv", "also the input"),
        ("--window 1s --report in.csv", "also the input"),
        ("--window 1s --output kafka://127.0.0.1/means", "not supported"),
        ("--window 1s --machine nobody", "nobody"),
        ("", "--window"),
    ] {
        let exit = site.run(&format!("--input in.csv --time t --value v {flags}"));
        assert_eq!(exit.assert(2, &[named]).stdout, "", "{flags}");
    }
    assert_eq!(site.read("in.csv"), THREE_ROWS);
}

#[test]
fn an_output_that_cannot_be_written_fails() {
    site().run(&format!("{FLAGS} --output no/out.csv")).assert(1, &["`no/out.csv`", "help:"]);
}

#[test]
fn a_late_row_names_its_sensor_and_the_time_that_it_is_behind() {
    let site = Site::new().with("in.csv", "t,k,v\n1,a,1\n60,b,1\n2,b,1\n");
    site.run(&format!("{FLAGS} --key k"))
        .assert(0, &["key \"b\"", "reached 1970-01-01T00:01:00Z", "a lateness of 58s"]);
}

#[test]
fn rows_out_of_range_are_counted() {
    site().run(&format!("{FLAGS} --min 7")).assert(0, &["2 left out by --min and --max"]);
}

#[test]
fn generated_readings_never_stand_in_for_a_forgotten_input() {
    Site::with_two_machines()
        .run("--machine edge --time t --value v --window 10s")
        .assert(2, &["`edge` reads the input", "help: give it the --input"]);
}

#[test]
fn a_machine_that_starts_alone_does_not_report_itself_absent() {
    let site = Site::with_two_machines().with("in.csv", THREE_ROWS);
    let mut edge = site.start(&format!("{FLAGS} --machine edge"));
    edge.wait_for_stderr("starts without it");
    assert!(!edge.stderr().contains("machine `edge`"), "{}", edge.stderr());
    let server = site.run(&format!("{FLAGS} --machine server"));
    assert_eq!(server.assert(0, &[]).stdout, format!("{FIRST_WINDOW}\n{SECOND_WINDOW}\n"));
}

#[test]
fn a_row_that_is_late_after_a_pause_says_so() {
    let site = Site::new();
    let mut sensors = site.start("--input - --time t --value v --window 1s --idle-after 100ms");
    sensors.send("{\"t\":1,\"v\":1}\n");
    sensors.wait_until("the window", |it| !it.stdout().is_empty());
    sensors.send("{\"t\":1.5,\"v\":1}\n");
    sensors.wait().assert(0, &["a longer idle-after", "read, 1 late"]);
}
