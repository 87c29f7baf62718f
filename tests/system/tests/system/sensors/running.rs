//! Starting, streaming and stopping.

use rhea_system_tests::process::Signal;

use super::*;

#[test]
fn with_no_arguments_it_shows_the_plan_the_results_and_the_saving() {
    let site = Site::new();
    let exit = site.run("--report report.json");
    let link = site.report("report.json")["links"][0].take();
    assert_eq!(link["items"], exit.stdout.lines().count());
    exit.assert(0, &["edge", "server", &format!("{} bytes", link["bytes"]), "saved"]);
    assert!(exit.stdout.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn the_window_is_planned_beside_the_source_and_no_file_is_needed_for_that() {
    for flags in ["", "--slide 1s", "--rate 0.001", "--rate 10000000"] {
        let exit = Site::new().run(&format!("{FLAGS} {flags} --explain=json"));
        let plan: Value = serde_json::from_str(&exit.assert(0, &[]).stdout).unwrap();
        for node in plan["nodes"].as_array().unwrap() {
            match node["name"].as_str().unwrap() {
                "output" => assert_eq!(node["machine"], "server", "{flags}"),
                "input" | "windows" => assert_eq!(node["machine"], "edge", "{flags}"),
                _ => {}
            }
        }
    }
}

#[test]
fn the_last_window_is_written_in_each_format() {
    let site = Site::new().with("in.csv", THREE_ROWS);
    assert_eq!(site.run(FLAGS).assert(0, &[]).stdout, format!("{FIRST_WINDOW}\n{SECOND_WINDOW}\n"));
    site.run(&format!("{FLAGS} --output out.csv")).assert(0, &[]);
    assert_eq!(
        site.read("out.csv"),
        "key,start,end,count,mean,min,max\n\
         ,1970-01-01T00:00:00Z,1970-01-01T00:00:10Z,2,5.5,5.0,6.0\n\
         ,1970-01-01T00:00:10Z,1970-01-01T00:00:20Z,1,7.0,7.0,7.0\n"
    );
}

#[test]
fn a_file_sorted_by_sensor_has_no_late_rows() {
    let site = Site::new().with("in.csv", "t,k,v\n1,a,1\n50,a,1\n2,b,1\n51,b,1\n");
    let exit = site.run(&format!("{FLAGS} --key k"));
    assert_eq!(exit.assert(0, &["4 rows read, 0 late"]).stdout.lines().count(), 4);
}

#[test]
fn the_mean_of_equal_values_is_that_value() {
    for value in [0.1, 1.7e308] {
        let site =
            Site::new().with("in.csv", format!("t,v\n{}", format!("1,{value:e}\n").repeat(3)));
        let window: Value = serde_json::from_str(&site.run(FLAGS).stdout).unwrap();
        assert_eq!((&window["mean"], &window["min"]), (&window["max"], &window["max"]));
    }
}

#[test]
fn a_huge_value_leaves_with_its_window() {
    let site = Site::new().with("in.csv", "t,v\n0,1e17\n1,1\n2,1\n3,0\n4,0\n");
    let exit = site.run("--input in.csv --time t --value v --window 2s --slide 1s");
    let mean = |line| serde_json::from_str::<Value>(line).unwrap()["mean"].as_f64().unwrap();
    assert_eq!(exit.stdout.lines().map(mean).collect::<Vec<_>>(), [1e17, 5e16, 1.0, 0.5, 0.0, 0.0]);
}

#[test]
fn a_filtered_row_closes_a_window_while_stdin_stays_open() {
    let mut sensors = Site::new().start("--input - --time t --value v --window 10s --min 5");
    sensors.send("{\"t\":1,\"v\":5}\n{\"t\":2,\"v\":6}\n{\"t\":12,\"v\":0}\n\n{\"t\":");
    sensors.wait_for_stdout(FIRST_WINDOW);
    sensors.send("13,\"v\":7}");
    assert_eq!(sensors.wait().assert(0, &[]).stdout, format!("{FIRST_WINDOW}\n{SECOND_WINDOW}\n"));
}

#[test]
fn a_signal_delivers_what_was_emitted_and_closes_no_window() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Site::new();
        let mut sensors =
            site.start("--input - --time t --value v --window 10s --output out.jsonl");
        sensors.send("{\"t\":1,\"v\":5}\n{\"t\":2,\"v\":6}\n{\"t\":11,\"v\":7}\n");
        sensors.wait_until("the first window", |_| !site.read("out.jsonl").is_empty());
        sensors.signal(signal);
        sensors.wait_until("its exit with stdin open", Process::has_exited);
        sensors.wait().assert(0, &["3 rows read"]);
        assert_eq!(site.read("out.jsonl"), format!("{FIRST_WINDOW}\n"));
    }
}

#[test]
fn a_stopped_edge_hands_over_every_result() {
    let site = Site::with_two_machines().with("in.csv", many_rows(200_000));
    let mut server = site.start(&format!("{FLAGS} --machine server"));
    let edge = site.start(&format!("{FLAGS} --machine edge --rate 500 --report edge.json"));
    server.wait_for_stdout("00:01:00Z");
    edge.signal(Signal::TERM);
    edge.wait().assert(0, &[]);
    let nodes = site.report("edge.json")["nodes"].take();
    let windows = nodes.as_array().unwrap().iter().find(|node| node["name"] == "windows").unwrap();
    let emitted = windows["items_out"].as_u64().unwrap() as usize;
    assert!(emitted < 20_000, "the file is paced");
    assert_eq!(server.wait().assert(0, &[]).stdout.lines().count(), emitted);
}

#[test]
fn a_closed_stdout_ends_it_quietly() {
    let site = Site::new().with("in.csv", many_rows(200_000));
    let exit = Process::start_with_head(&mut site.command(FLAGS), 1).wait();
    assert_eq!((exit.code, exit.stdout.lines().count(), &*exit.stderr), (Some(0), 1, ""));
}
