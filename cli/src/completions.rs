//! `rhea completions`: a script for a shell.

use std::fmt;

use clap_complete::Shell;
use serde::Serialize;

/// Prints the script with which a shell completes this command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea completions bash > ~/.local/share/bash-completion/completions/rhea
  rhea completions zsh > ~/.zfunc/_rhea
  rhea completions fish > ~/.config/fish/completions/rhea.fish")]
pub(crate) struct Completions {
    shell: Shell,
}

#[derive(Serialize)]
pub(crate) struct Report {
    script: String,
}

impl Completions {
    pub fn run(&self, mut command: clap::Command) -> Report {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "rhea", &mut script);
        Report { script: String::from_utf8_lossy(&script).into() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script)
    }
}
