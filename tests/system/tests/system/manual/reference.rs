//! The configuration reference leaves nothing out.

use clap::Args as _;

const REFERENCE: &str = include_str!("../../../../../docs/configuration.md");

/// The part of the reference under the heading that names `table`.
fn section(table: &str) -> &'static str {
    let mut sections = REFERENCE.split("\n#");
    let found = sections.find(|text| text.lines().next().unwrap().contains(table));
    found.unwrap_or_else(|| panic!("docs/configuration.md has no heading for {table}"))
}

#[test]
fn every_flag_is_listed_with_its_variable() {
    for flag in rhea::Args::augment_args(clap::Command::new("flow")).get_arguments() {
        let start = format!("| `--{}", flag.get_long().unwrap());
        let is_its = |row: &&str| row.strip_prefix(&start).is_some_and(|it| !it.starts_with('-'));
        let row = section("Flags").lines().find(is_its).unwrap_or_else(|| panic!("no {start}"));
        let variable = flag.get_env().map(|name| format!("`{}", name.display()));
        assert!(row.contains(&variable.unwrap_or_default()), "no variable in {row}");
    }
}

/// The keys that may follow `header`, as the refusal of another lists them.
fn keys(header: &str) -> Vec<String> {
    let refusal =
        rhea::config::parse(&format!("{header}\nunheard_of = 1")).unwrap_err().to_string();
    let (_, choices) = refusal.split_once("The choices are: ").expect(&refusal);
    choices.trim().split(", ").map(str::to_owned).collect()
}

#[test]
fn every_key_is_listed_under_its_table() {
    let tables = keys("").into_iter().map(|key| match &*key {
        "coordinator" => (String::new(), "rhea.toml".to_owned()),
        "machines" => ("[machines.a]".into(), "[machines.NAME]".into()),
        "rtt" => ("[[rtt]]".into(), "[[rtt]]".into()),
        _ => (format!("[{key}]"), format!("[{key}]")),
    });
    let nested = [
        ("[links.from.a]", "[links]"),
        ("[replication]\nnamespace = 'n'\n[replication.peers.a]", "[replication]"),
    ];
    let mut missing = Vec::new();
    for (header, title) in tables.chain(nested.map(|(a, b)| (a.into(), b.into()))) {
        // Each other key at the top is a table, and has a turn of its own.
        let keys = if header.is_empty() { vec!["coordinator".into()] } else { keys(&header) };
        let rows = section(&title).lines().filter_map(|row| row.split('|').nth(1));
        let listed: Vec<_> = rows.flat_map(|cell| cell.split(['`', '.'])).collect();
        let unlisted = keys.iter().filter(|key| !listed.contains(&key.as_str()));
        missing.extend(unlisted.map(|key| format!("{title} {key}")));
    }
    assert!(missing.is_empty(), "docs/configuration.md lacks {missing:?}");
}
