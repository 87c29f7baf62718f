//! A directory that was deployed to in format v1 can be described, switched and deployed to.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use rhea::config::deployment::Deployment;
use tempfile::TempDir;

use super::change::identity;
use super::release::{Blob, Release};
use super::unit::Unit;
use crate::project::Project;
use crate::remote::tests::agent;
use crate::remote::{Entry, Facts, quote};

/// A `.rhea` directory without `blobs`, whose files a deployment copies again if they are missing.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/deploy/deployed-v1");
/// The file that each release has beside `rhea.toml`. The last release is the current one.
const FILES: [&str; 2] = ["maps/old.txt", "new.txt"];

fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    let paths = [from.as_ref(), to.as_ref()];
    assert!(Command::new("cp").arg("-RP").args(paths).status().unwrap().success());
}

fn deployed() -> (TempDir, Facts) {
    let dir = tempfile::tempdir().unwrap();
    copy(FIXTURE, dir.path().join(".rhea"));
    // These links are absolute, so the fixture cannot have them.
    let files = dir.path().join(".rhea/current/files").canonicalize().unwrap();
    for file in ["rhea.toml", FILES[1]] {
        symlink(files.join(file), dir.path().join(file)).unwrap();
    }
    let facts = describe(dir.path());
    (dir, facts)
}

fn describe(dir: &Path) -> Facts {
    Facts::parse(&agent(dir, "describe").unwrap()).unwrap()
}

#[test]
fn a_directory_of_format_v1_is_described_whole() {
    let (_dir, facts) = deployed();
    assert_eq!(Vec::from_iter(facts.history.iter().map(|it| &it.version)), ["1", "2"]);
    assert_eq!(facts.release.as_ref(), Some(&facts.history[1].release));
    assert_eq!(facts.unfinished.as_deref(), Some("deployment3"));
    assert_eq!(facts.service.as_deref(), Some("supervisor"));
    assert_eq!((facts.state(), facts.exit, facts.restarts), ("stopped", Some(3), 2));
}

#[test]
fn a_directory_of_format_v1_stays_its_machines() {
    let (dir, _) = deployed();
    let begin =
        |machine| agent(dir.path(), &format!("begin t {}", quote(&identity("plant", machine))));
    begin("robot").unwrap();
    assert!(begin("server").unwrap_err().contains("belongs to machine `robot` of `plant`"));
}

#[test]
fn a_directory_of_format_v1_is_rolled_back() {
    let (dir, facts) = deployed();
    let (dir, former) = (dir.path(), &facts.history[0]);
    let (release, history) = (&former.release, quote(&former.to_string()));
    assert_eq!(agent(dir, &format!("check {release} sums")).unwrap(), "0\nrobot 1 sums\n");
    agent(dir, &format!("stop; switch {release} sums; record {history} ''")).unwrap();

    let now = describe(dir);
    assert_eq!((now.release.as_ref(), &now.history[..]), (Some(release), &facts.history[..1]));
    assert_eq!(now.unfinished, None);
    assert_eq!(fs::read_to_string(dir.join(FILES[0])).unwrap(), "1\n");
    assert!(fs::read_to_string(dir.join("rhea.toml")).unwrap().contains(FILES[0]));
    assert!(!dir.join(FILES[1]).is_symlink());
    assert_eq!(fs::read_dir(dir.join(".rhea/releases")).unwrap().count(), 1);

    // The stored supervisor must understand what this agent has left for it.
    agent(dir, "supervisor run").unwrap();
    assert!(fs::read_to_string(dir.join("rhea.log")).unwrap().contains("\nrobot 1 sums\n"));
    assert_eq!(describe(dir).state(), "finished");
}

/// A release of a program that says how it was started.
fn release(dir: &Path, version: &str, own_file: &str) -> Release {
    let (file, program) = (dir.join("rhea.toml"), dir.join("program"));
    let text = format!(
        "coordinator = 'robot'\ndeploy.name = 'plant'\nmachines.robot.files = ['{own_file}']\n"
    );
    fs::write(&file, text).unwrap();
    fs::create_dir_all(dir.join(own_file).parent().unwrap()).unwrap();
    fs::write(dir.join(own_file), format!("{version}\n")).unwrap();
    fs::write(&program, "#!/bin/sh\necho \"$RHEA_MACHINE $RHEA_VERSION $RHEA_DISCARD_STATE\"\n")
        .unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let (config, deployment) = (rhea::config::load(Some(&file)), Deployment::load(&file));
    let project = Project { file, config: config.unwrap(), deployment: deployment.unwrap() };
    Release::new(&project, "robot", Blob::of_file(&program, "").unwrap(), version).unwrap()
}

#[test]
#[ignore = "writes the fixture, for a new format"]
fn write_the_fixture() {
    let [source, machine] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (dir, mut history) = (machine.path(), String::new());
    let call = |calls: String| drop(agent(dir, &calls).unwrap());
    call(format!("begin token {}", quote(&identity("plant", "robot"))));
    for (serial, file) in (1..).zip(FILES) {
        let release = release(source.path(), &serial.to_string(), file);
        let (id, mut pairs) = (release.id(), String::new());
        for (path, blob) in &release.files {
            let mut input = fs::File::create(dir.join("input")).unwrap();
            std::io::copy(&mut blob.open().unwrap(), &mut input).unwrap();
            call(format!(
                "put {} {} <input",
                blob.name(),
                if blob.is_executable { 700 } else { 600 }
            ));
            pairs += &format!(" {} {path}", blob.name());
        }
        let (deployment, version) = (format!("deployment{serial}"), serial.to_string());
        history += &Entry { serial, deployment, release: id.clone(), version }.to_string();
        call(format!(
            "assemble {id}{pairs}; switch {id} ''; record {} 'deployment3\n'",
            quote(&history)
        ));
    }
    let unit = Unit::new("plant", "robot", "/srv/plant", "supervisor", 1).name;
    // Nothing is started. `ending` is what a supervisor leaves whose program has failed twice.
    call(format!("supervisor() {{ :; }}; start supervisor {unit} ''; echo 3 2 >.rhea/ending"));
    fs::remove_dir_all(dir.join(".rhea/blobs")).unwrap();
    assert!(!fs::exists(FIXTURE).unwrap(), "a stored fixture is not written over");
    copy(dir.join(".rhea"), FIXTURE);
}
