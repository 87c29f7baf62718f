//! `rhea new`, help and completions. `.ci/install` builds and runs a new project.

use rhea_system_tests::site::Site;

use super::{finish, json, rhea};

fn dependency(site: &Site, project: &str) -> toml::Value {
    let manifest = std::fs::read_to_string(site.path(project).join("Cargo.toml")).unwrap();
    manifest.parse::<toml::Table>().unwrap()["dependencies"]["rhea"].clone()
}

#[test]
fn a_new_project_has_two_machines_and_takes_rhea_from_where_it_is_told() {
    let site = Site::new("");
    let made = json(finish(rhea(&site, &["new", "my plants/demo", "--format", "json"])));
    assert_eq!(made["name"], "demo");
    let config = rhea::config::load(Some(&site.path("my plants/demo/rhea.toml"))).unwrap();
    assert_eq!(Vec::from_iter(config.machines.keys()), ["edge", "server"]);
    let checkout = std::fs::canonicalize(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
    assert_eq!(dependency(&site, "my plants/demo")["path"].as_str(), checkout.to_str());

    let url = r#"file:///srv/a "b"\c"#;
    finish(rhea(&site, &["new", "other", "--rhea-git", url])).assert(0, &[]);
    assert_eq!(dependency(&site, "other")["git"].as_str(), Some(url));
}

#[test]
fn a_project_that_cannot_be_made_leaves_nothing_behind() {
    let site = Site::new("");
    finish(rhea(&site, &["new", "2fast"])).assert(2, &["begin with a letter"]);
    finish(rhea(&site, &["new", "rhea"])).assert(2, &["choose another"]);
    finish(rhea(&site, &["new", "demo", "--rhea-path", "."])).assert(2, &["not a checkout"]);
    assert_eq!(site.path("").read_dir().unwrap().count(), 1);

    std::fs::create_dir(site.path("demo")).unwrap();
    std::fs::write(site.path("demo/Cargo.toml"), "mine").unwrap();
    finish(rhea(&site, &["new", "demo"])).assert(2, &["exists already"]);
    assert_eq!(std::fs::read_to_string(site.path("demo/Cargo.toml")).unwrap(), "mine");
}

#[test]
fn every_subcommand_has_examples_and_a_place_in_the_reference() {
    let (site, reference) = (Site::new(""), include_str!("../../../../../docs/command.md"));
    let help = finish(rhea(&site, &["--help"])).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| *name != "help"));
    assert!(names.contains(&"rollback"), "{help}");
    for name in names {
        let help = finish(rhea(&site, &[name, "--help"])).stdout;
        assert!(help.contains("Examples:") && help.contains("--format"), "{name}:\n{help}");
        assert!(reference.contains(&format!("`rhea {name}")), "{name} is not in docs/command.md");
    }
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let site = Site::new("");
    std::fs::write(site.path("rhea.bash"), finish(rhea(&site, &["completions", "bash"])).stdout)
        .unwrap();
    let complete = |words: &[&str]| {
        let script = r#". ./rhea.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _rhea rhea "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
        let mut bash = std::process::Command::new("bash");
        bash.current_dir(site.path("")).args(["-c", script, "bash", "rhea"]).args(words);
        finish(bash).stdout
    };
    assert_eq!(complete(&["roll"]), "rollback\n");
    assert_eq!(complete(&["deploy", "--skip"]), "--skip-unreachable\n");
}
