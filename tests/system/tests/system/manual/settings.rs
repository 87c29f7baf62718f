//! The manual's TOML is read by those that it is for.

use std::fs;
use std::process::Command;

use rhea::prelude::*;
use rhea_system_tests::parts::checkout;
use rhea_system_tests::process::Process;
use tempfile::TempDir;

use super::page::{Block, Page};

fn blocks(is_wanted: fn(&Block) -> bool) -> Vec<Block> {
    let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
    let blocks = Vec::from_iter(blocks.filter(is_wanted));
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn a_flow_can_be_planned_under_every_configuration() {
    for Block { place, text, .. } in blocks(Block::is_configuration) {
        let config = rhea::config::parse(&text).expect(&place);
        // Only planning looks the strategies up.
        Flow::new("manual", [Stream::just(1).print()]).config(config).planned().expect(&place);
    }
}

#[test]
fn cargo_resolves_every_manifest() {
    for Block { text, .. } in blocks(Block::is_manifest) {
        let directory = TempDir::new().unwrap();
        let package = directory.path().join("mine");
        std::os::unix::fs::symlink(checkout(), directory.path().join("rhea")).unwrap();
        fs::create_dir_all(package.join("src")).unwrap();
        fs::write(package.join("src/lib.rs"), "").unwrap();
        fs::write(package.join("Cargo.toml"), format!("package.name = 'mine'\n{text}")).unwrap();
        // The versions that are downloaded already.
        fs::copy(checkout().join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["tree", "--offline", "--depth=1"]).current_dir(package);
        let exit = Process::start(&mut cargo).wait();
        assert!(!exit.assert(0, &[]).stderr.contains("unused manifest key"), "{}", exit.stderr);
    }
}
