//! A machine keeps glibc to few arenas and has it give memory back, unless the user has chosen.

use std::process::Command;

use rhea_system_tests::parts::helper;
use rhea_system_tests::process::Process;

use super::Site;

/// How many arenas a server has once it has written a result.
fn arenas(variables: &[(&str, &str)]) -> usize {
    let (site, flags) = (Site::with_two_machines(), "--input - --time t --value v --window 10s");
    let mut command = site.command(&format!("{flags} --machine server"));
    command.env_remove("MALLOC_ARENA_MAX").env_remove("GLIBC_TUNABLES");
    let mut server = Process::start(command.envs(variables.iter().copied()));
    let mut edge = site.start(&format!("{flags} --machine edge"));
    edge.send("{\"t\":1,\"v\":5}\n{\"t\":11,\"v\":7}\n");
    server.wait_for_stdout("mean");

    // Each but the first reserves 64 MiB, most of which stays out of bounds.
    let is_reserve = |line: &&str| {
        let (range, rest) = line.split_once(' ').unwrap();
        let mut ends = range.split('-').map(|end| u64::from_str_radix(end, 16).unwrap());
        let (start, end) = (ends.next().unwrap(), ends.next().unwrap());
        rest.starts_with("---p") && end % (64 << 20) == 0 && end - start > 32 << 20
    };
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", server.id())).unwrap();
    1 + maps.lines().filter(is_reserve).count()
}

#[test]
fn there_is_at_most_one_arena_a_core() {
    let (found, cores) = (arenas(&[]), std::thread::available_parallelism().unwrap().get());
    assert!(found <= cores, "{found} arenas on {cores} cores");
}

#[test]
fn the_users_own_limit_holds() {
    for chosen in [("MALLOC_ARENA_MAX", "6"), ("GLIBC_TUNABLES", "glibc.malloc.arena_max=6")] {
        assert_eq!(arenas(&[chosen]), 6, "{chosen:?}");
    }
}

/// A machine that has taken 64 MiB, and freed nearly all of it.
fn after_a_burst(site: &Site, variables: &[(&str, &str)]) -> Process {
    let mut command = Command::new(helper("applications"));
    command.current_dir(site.0.path()).args(["--machine", "server"]).env("TEST_FLOW", "burst");
    command.env_remove("MALLOC_TRIM_THRESHOLD_").env_remove("GLIBC_TUNABLES");
    let mut machine = Process::start(command.envs(variables.iter().copied()));
    machine.wait_for_stdout("freed");
    machine
}

fn resident_mib(process: &Process) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
}

#[test]
fn what_a_burst_took_is_given_back_unless_the_user_has_set_a_threshold() {
    let sites = [(); 2].map(|()| Site::new().with("rhea.toml", "[machines.server]"));
    let chosen = after_a_burst(&sites[0], &[("MALLOC_TRIM_THRESHOLD_", "131072")]);
    after_a_burst(&sites[1], &[]).wait_until("a trim", |it| resident_mib(it) < 48);
    assert!(resident_mib(&chosen) >= 64);
}
