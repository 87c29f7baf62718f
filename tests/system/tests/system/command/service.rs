//! One deployed machine: its supervisor, its systemd unit, and its user's text.

use std::fs;
use std::path::Path;
use std::process::Command;

use rhea_system_tests::network::Network;
use rhea_system_tests::parts::{helper, installed};
use rhea_system_tests::process::{Process, Signal};
use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};

use super::lab::Lab;
use super::{column, eventually, finish};

/// What a shell, ssh or systemd would take for syntax.
const AWKWARD: &str = r#"-a b'c"d$HOME`id`;%h\e:*"#;

/// In `/proc/PID/status`.
const SIGTERM_WAITS: &str = "ShdPnd:\t0000000000004000";

/// One machine with an awkward name, in an awkward directory.
fn configure(lab: &Lab, args: &[&str]) {
    let config = json!({
        "deploy": {
            "name": AWKWARD, "program": helper("applications"), "ssh_config": "ssh_config",
            "max_log": "64KiB", "files": [AWKWARD],
            "args": args, "env": { "TEST_FLOW": "tally", "SAY": AWKWARD },
        },
        "machines": { AWKWARD: { "ssh": "rover", "dir": AWKWARD, "skills": ["*"] } },
    });
    lab.site.configure(&toml::to_string(&config).unwrap());
    fs::create_dir_all(lab.site.path(AWKWARD)).unwrap();
    fs::write(lab.site.path(AWKWARD).join(AWKWARD), args.join(" ")).unwrap();
}

fn process(lab: &Lab) -> Value {
    lab.status()["processes"][0].clone()
}

#[test]
fn the_supervisor_passes_text_on_restarts_a_crash_and_bounds_the_log() {
    let Some(network) = Network::new() else { return };
    let Some(mut lab) = Lab::new(&network) else { return };
    lab.rover.switch_on();
    let (dir, said) = (lab.rover.home().join(AWKWARD), format!("{AWKWARD}\né"));
    let args = ["--say", &said, "--chatter", "5000"];
    configure(&lab, &args);
    assert_eq!(process(&lab)["state"], "not_deployed");
    assert_eq!(lab.json(&["stop"])["machines"][0]["outcome"], "not_running");
    assert_eq!(lab.json(&["deploy"])["machines"][0]["service"], "supervisor");
    assert_eq!(column(&lab.status()["machines"], "name"), [AWKWARD]);
    let copied = || fs::read_to_string(dir.join(AWKWARD).join(AWKWARD)).unwrap();
    assert_eq!(copied(), args.join(" "));

    // Of 500,000 bytes the last are kept, with none missing where the files meet.
    let echo = json!({ "say": [said], "SAY": AWKWARD }).to_string();
    let lines = || {
        let logs = lab.rhea(&["logs", "-n", "9999", "--format", "json"]).stdout;
        let line = |text| serde_json::from_str::<Value>(text).unwrap()["line"].take();
        Vec::from_iter(logs.lines().map(line))
    };
    let lines = eventually(lines, |lines| lines.contains(&json!(echo)));
    let numbers = lines[1..].iter().filter_map(|line| line.as_str()?.parse::<usize>().ok());
    let numbers = Vec::from_iter(numbers);
    assert!((600..2700).contains(&numbers.len()), "{} lines", numbers.len());
    assert_eq!(numbers, Vec::from_iter(5000 - numbers.len()..5000));

    let mut follower = Process::start(&mut lab.command(&["logs", "--follow", "-n1"]));
    follower.wait_until("a line", |follower| !follower.stdout().is_empty());
    let first = process(&lab)["pid"].clone();
    kill_process(Pid::from_raw(first.as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    let second = eventually(|| process(&lab), |it| it["state"] == "running" && it["pid"] != first);
    assert_eq!(second["restarts"], 1);
    follower.wait_for_stdout("SAY");

    // A program that fails its check replaces nothing. One that fails later is reported.
    configure(&lab, &["--no-such-flag"]);
    lab.rhea(&["deploy"]).assert(1, &["nothing was stopped", "refuses to start", "--no-such-flag"]);
    assert_eq!((&process(&lab)["pid"], copied()), (&second["pid"], args.join(" ")));
    configure(&lab, &["--crash"]);
    let failed = lab.rhea(&["deploy"]);
    failed.assert(1, &["rhea rollback"]);
    assert!(failed.stdout.contains("told to crash"), "{}", failed.stdout);
    assert_eq!(copied(), "--crash");
    assert_eq!(lab.json(&["rollback"])["machines"][0]["outcome"], "started");
    assert_eq!(copied(), args.join(" "));
    assert_eq!(dir.join(".rhea/releases").read_dir().unwrap().count(), 1);

    configure(&lab, &args);
    for with_its_supervisor in [false, true] {
        lab.json(&["deploy"]);
        assert_a_kill_at_the_stop_is_told(&lab, &dir, with_its_supervisor);
    }
}

/// systemd kills the supervisor too, when a stop takes too long.
fn assert_a_kill_at_the_stop_is_told(lab: &Lab, dir: &Path, with_its_supervisor: bool) {
    let pid_of = |whose| {
        let noted = fs::read_to_string(dir.join(format!(".rhea/{whose}.pid"))).unwrap();
        Pid::from_raw(noted.split(' ').next().unwrap().parse().unwrap()).unwrap()
    };
    let pid = pid_of("program");
    kill_process(pid, Signal::STOP).unwrap();
    let stop = Process::start(&mut lab.command(&["stop"]));
    let status = || fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid())).unwrap();
    eventually(status, |status| status.contains(SIGTERM_WAITS));
    if with_its_supervisor {
        kill_process(pid_of("supervisor"), Signal::KILL).unwrap();
    }
    kill_process(pid, Signal::KILL).unwrap();
    let stop = stop.wait();
    stop.assert(0, &[]);
    assert!(stop.stdout.contains("stopped with exit code 137"), "{}", stop.stdout);
}

/// Notes its calls, and starts and stops the one service as systemd would.
const SYSTEMCTL: &str = r#"#!/bin/sh
echo "$*" >>"$HOME/calls"
case $* in
*" enable --now "*) sh .rhea/current/supervisor.sh start ;;
*" disable --now "*) sh .rhea/current/supervisor.sh stop ;;
esac
"#;

#[test]
fn under_systemd_a_machine_gets_a_unit_that_systemd_reads_as_it_was_meant() {
    let Some(network) = Network::new() else { return };
    let Some(mut lab) = Lab::new(&network) else { return };
    let Some(analyze) = installed("systemd-analyze") else { return };
    lab.rover.install("systemctl", SYSTEMCTL);
    lab.rover.install("loginctl", "#!/bin/sh\nexit 1");
    lab.rover.switch_on();
    configure(&lab, &[]);
    assert_eq!(lab.json(&["deploy"])["machines"][0]["service"], "supervisor", "it cannot linger");
    lab.rover.install("loginctl", "#!/bin/sh");
    let report = &lab.json(&["deploy"])["machines"][0];
    assert_eq!([&report["service"], &report["outcome"]], ["systemd", "started"]);

    let home = lab.rover.home();
    let unit =
        home.join(".config/systemd/user").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut verify = Command::new(analyze);
    verify.args(["verify", "--man=no"]).arg(&unit).env("SYSTEMD_LOG_LEVEL", "debug");
    let parsed = finish(verify);
    assert_eq!(parsed.code, Some(0), "{}", parsed.stderr);
    // It prints the command quoted for a shell, before it turns `$$` into `$`.
    let command = parsed.stdout.lines().find_map(|line| line.trim().strip_prefix("Command Line: "));
    let mut words = Command::new("sh");
    words.arg("-c").arg(format!(r"printf '%s\n' {}", command.unwrap()));
    let script = home.join(AWKWARD.replace('$', "$$")).join(".rhea/current/supervisor.sh");
    assert_eq!(finish(words).stdout, format!("/bin/sh\n{}\nrun\n", script.display()));

    assert_eq!(lab.json(&["stop"])["machines"][0]["exit"], 0);
    assert!(!unit.exists() && process(&lab)["state"] == "stopped");
    let (calls, name) =
        (fs::read_to_string(home.join("calls")).unwrap(), unit.file_name().unwrap());
    let calls =
        calls.replace(name.to_str().unwrap(), "UNIT").replace("--user show-environment\n", "");
    assert_eq!(
        calls,
        "--user daemon-reload\n--user --quiet enable --now UNIT\n\
         --user --quiet disable --now UNIT\n--user daemon-reload\n"
    );
}
