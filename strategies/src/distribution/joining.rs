//! Adds a machine that the file does not list to its own configuration.

use rhea_core::config::Config;
use rhea_core::fleet::{Roles, check_name};
use rhea_core::graph::FlowGraph;
use rhea_core::{Error, Result};

use crate::transport::names::escape;

/// Lists `machine` in `config` with the settings of the table `like`.
pub fn join(config: &mut Config, graph: &FlowGraph, machine: &str, like: &str) -> Result<()> {
    check_name(machine).map_err(|(cause, help)| Error::new(cause).help(help))?;
    if config.machines.contains_key(machine) {
        return Err(Error::new(format!("the configuration lists machine `{machine}` already"))
            .help("leave out `--like`, or give this machine another name"));
    }
    let roles = Roles::of(graph, config);
    let tables = config.machines.iter().chain(&config.templates);
    let members: Vec<_> = tables.filter(|(_, table)| roles.is_member(table)).collect();
    let Some((_, table)) = members.iter().find(|(name, _)| *name == like) else {
        let names: Vec<_> = members.iter().take(8).map(|(name, _)| name.as_str()).collect();
        let cause = format!(
            "machine `{machine}` cannot join like `{like}`: no table of that name offers the skill \
             of an `on_each` or a `broadcast`"
        );
        return Err(Error::new(cause).help(match names.is_empty() {
            true => "a machine that joins runs only copies; list this one in rhea.toml".into(),
            false => format!("the choices for `--like` are: {}", names.join(", ")),
        }));
    };
    let mut own = (*table).clone();
    (own.like, own.address, own.pool_address) = (Some(like.to_owned()), None, None);
    // Two that share a computer must not share their state.
    own.state_dir = own.state_dir.map(|shared| shared.join(&*escape(machine)));
    config.machines.insert(machine.to_owned(), own);
    Ok(())
}
