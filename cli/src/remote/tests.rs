//! `agent.sh`, run by this computer's own shell.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{AGENT, Entry, Facts};

pub(crate) fn agent(dir: &Path, calls: &str) -> Result<String, String> {
    let script = format!("{AGENT}\n{calls}");
    let output = Command::new("sh").args(["-c", &script]).current_dir(dir).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn a_later_deployment_takes_over_and_another_flow_is_kept_out() {
    let dir = tempfile::tempdir().unwrap();
    agent(dir.path(), "begin first plant; own first; begin second plant; own second").unwrap();
    assert!(agent(dir.path(), "own first").unwrap_err().contains("another deployment has begun"));
    assert!(agent(dir.path(), "begin third mill").unwrap_err().contains("belongs to plant"));
}

#[test]
fn a_file_that_is_cut_short_is_not_stored() {
    let dir = tempfile::tempdir().unwrap();
    let hash = crate::digest::sha256(&b"whole"[..]).unwrap();
    agent(dir.path(), &format!("begin token plant; printf who | put {hash} 400")).unwrap_err();
    assert_eq!(agent(dir.path(), "begin token plant").unwrap(), "");
    agent(dir.path(), &format!("printf whole | put {hash} 400")).unwrap();
    assert_eq!(agent(dir.path(), "begin token plant").unwrap().trim(), hash);
}

#[test]
fn a_file_of_the_users_is_neither_replaced_nor_removed() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join(".rhea/releases/new")).unwrap();
    fs::write(dir.path().join(".rhea/releases/new/links"), "rhea.toml\n").unwrap();
    fs::write(dir.path().join("rhea.toml"), "mine").unwrap();
    assert!(agent(dir.path(), "unlink_all; link new").unwrap_err().contains("is in the way"));
    assert_eq!(fs::read_to_string(dir.path().join("rhea.toml")).unwrap(), "mine");
}

#[test]
fn a_stored_history_is_read_and_written_as_it_was() {
    let (dir, stored) = (tempfile::tempdir().unwrap(), include_str!("history-v1.txt"));
    fs::create_dir(dir.path().join(".rhea")).unwrap();
    fs::write(dir.path().join(".rhea/history"), stored).unwrap();
    let history = Facts::parse(&agent(dir.path(), "describe").unwrap()).unwrap().history;
    assert_eq!((history[1].serial, &*history[1].version), (1_767_312_000, "098f6bcd4621"));
    assert_eq!(String::from_iter(history.iter().map(Entry::to_string)), stored);
}

#[test]
fn a_newer_or_damaged_history_is_refused() {
    let refusal = |line| {
        Facts::parse(&format!("history v1 1 a b c\nhistory {line}")).unwrap_err().to_string()
    };
    assert!(refusal("v2 2 a b c").starts_with("a newer `rhea` wrote .rhea/history in format v2"));
    assert!(refusal("v1 2 a").contains("damaged"));
}
