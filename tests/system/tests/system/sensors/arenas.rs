//! A machine on Zenoh keeps glibc to few arenas, unless the user has chosen.

use rhea_system_tests::process::Process;

use super::Site;

/// Those of the threads that start before the configuration is read: `main`, `signals` and `io`.
const EARLY: usize = 3;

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
fn there_is_at_most_one_a_core() {
    let (found, cores) = (arenas(&[]), std::thread::available_parallelism().unwrap().get());
    assert!(found <= cores.max(EARLY), "{found} arenas on {cores} cores");
}

#[test]
fn the_users_own_limit_holds() {
    for chosen in [("MALLOC_ARENA_MAX", "6"), ("GLIBC_TUNABLES", "glibc.malloc.arena_max=6")] {
        assert_eq!(arenas(&[chosen]), 6, "{chosen:?}");
    }
}
