//! Stands in for `cargo` in the manual's commands, and gives the binaries that are already built.
//! Of what cannot run there, it checks the names.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use rhea_system_tests::parts::checkout;

#[derive(Parser)]
enum Cargo {
    Build(Target),
    Run {
        #[command(flatten)]
        target: Target,
        #[arg(long)]
        manifest_path: Option<PathBuf>,
        #[arg(long, requires = "manifest_path")]
        bin: Option<String>,
        #[arg(last = true)]
        words: Vec<String>,
    },
    Install {
        #[arg(long)]
        path: PathBuf,
    },
    Test {
        #[arg(long, required = true)]
        workspace: bool,
        #[arg(long, value_parser = ["system"])]
        test: Option<String>,
        #[arg(requires = "test")]
        filter: Option<String>,
    },
    #[command(name = "+nightly")]
    Nightly {
        #[arg(num_args = 3)]
        words: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Target {
    #[arg(long)]
    example: Option<String>,
    #[arg(long)]
    release: bool,
    #[arg(long, value_delimiter = ',')]
    features: Vec<String>,
    #[arg(long)]
    profile: Option<String>,
    #[arg(long)]
    message_format: Option<String>,
}

pub fn main() -> ExitCode {
    match Cargo::parse() {
        Cargo::Build(target) => println!("{}", serde_json::json!({"executable": target.build()})),
        Cargo::Run { manifest_path: Some(path), bin: Some(bin), words, .. } => {
            let main = source(&path, &format!("src/bin/{bin}/main.rs"));
            for flag in words.iter().filter_map(|word| word.strip_prefix("--")) {
                assert!(main.contains(&format!(" {}: ", flag.replace('-', "_"))), "no --{flag}");
            }
        }
        Cargo::Run { manifest_path: Some(path), words, .. } => check_benchmarks(&path, &words),
        Cargo::Run { target, words, .. } => {
            // The binaries here have every feature, so they would not tell.
            for ros in ["ros1", "ros2"] {
                let is_used = words.iter().any(|word| word.starts_with(&format!("{ros}:")));
                assert!(!is_used || target.features.iter().any(|it| it == ros), "needs {ros}");
            }
            panic!("{}", Command::new(target.build()).args(words).exec());
        }
        Cargo::Install { path } => {
            assert_eq!(manifest(&path.join("Cargo.toml"))["bin"][0]["name"].as_str(), Some("rhea"));
        }
        Cargo::Test { filter, .. } => {
            let mut tests = Command::new(std::env::var_os("MANUAL_TESTS").unwrap());
            let listed = tests.arg("--list").args(&filter).output().unwrap().stdout;
            assert!(String::from_utf8(listed).unwrap().contains(": test"), "no test {filter:?}");
        }
        Cargo::Nightly { words } => {
            assert_eq!(words[..2], ["fuzz", "run"]);
            assert!(checkout().join(format!("fuzz/fuzz_targets/{}.rs", words[2])).exists());
        }
    }
    ExitCode::SUCCESS
}

impl Target {
    /// Puts the binary where cargo would. A project's own is that of `rhea new`.
    fn build(&self) -> PathBuf {
        let features = &manifest(Path::new("Cargo.toml"))["features"];
        for feature in &self.features {
            assert!(features.get(feature).is_some(), "there is no feature {feature}");
        }
        let profile = Path::new("target").join(if self.release { "release" } else { "debug" });
        let path = std::path::absolute(match &self.example {
            Some(name) => {
                assert!(checkout().join("examples").join(name).exists(), "no example {name}");
                profile.join("examples").join(name)
            }
            None => profile.join("template"),
        });
        let (path, mut binary) = (path.unwrap(), std::env::current_exe().unwrap());
        if path.ends_with("sensors") {
            binary.set_file_name("sensors");
        }
        if !path.exists() {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(binary, &path).unwrap();
        }
        path
    }
}

fn manifest(path: &Path) -> toml::Table {
    std::fs::read_to_string(checkout().join(path)).unwrap().parse().unwrap()
}

fn source(manifest: &Path, file: &str) -> String {
    std::fs::read_to_string(checkout().join(manifest).with_file_name(file)).expect(file)
}

fn check_benchmarks(manifest: &Path, names: &[String]) {
    let main = source(manifest, "src/main.rs");
    for name in names {
        assert!(main.contains(&format!("(\"{name}\", ")), "there is no benchmark {name}");
    }
}
