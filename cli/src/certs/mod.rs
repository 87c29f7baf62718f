//! `rhea certs`: an authority, and a certificate for each machine.

mod authority;
mod files;
mod mosquitto;
mod report;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rhea_core::config::Config;
use rhea_io::net::BrokerUrl;
use rhea_strategies::transport::security::{CertDir, PemPair};
use rhea_strategies::transport::{names, topology};

use crate::error::Error;
use authority::{Authority, Holder};
use report::{Entry, Report, State};

/// Makes an authority, and a certificate for each machine of rhea.toml
///
/// Run again, it keeps what exists and adds what is missing. It never replaces an authority.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea certs                     everything that rhea.toml needs
  rhea certs --add robot-17      one more, for a machine that rhea.toml does not list
  rhea certs --renew server      a new one, after its address changed")]
pub(crate) struct Certs {
    /// The flow's configuration
    #[arg(long, value_name = "FILE", env = "RHEA_CONFIG", default_value = "rhea.toml")]
    config: PathBuf,
    /// Where to write [default: `certs` under [security], or certs/ beside the configuration]
    #[arg(long, value_name = "DIRECTORY")]
    dir: Option<PathBuf>,
    /// Also make a certificate for this machine
    #[arg(long, value_name = "MACHINE")]
    add: Vec<String>,
    /// Replace this machine's key and certificate
    #[arg(long, value_name = "MACHINE")]
    renew: Vec<String>,
    /// Replace the MQTT broker's key and certificate
    #[arg(long)]
    renew_broker: bool,
    /// How long new certificates last
    #[arg(long, default_value_t = 1825, value_parser = clap::value_parser!(u32).range(1..=7300))]
    days: u32,
}

/// One certificate that should exist.
struct Order {
    name: String,
    holder: Holder,
    renew: bool,
    /// The flag that renews it.
    flag: String,
}

impl Certs {
    pub fn run(&self) -> Result<Report, Error> {
        let config = rhea::config::load(Some(&self.config))?;
        let chosen = self.dir.clone().or(config.security.certs.clone());
        let path = absolute(&chosen.unwrap_or_else(|| self.config.with_file_name("certs")));
        let directory = CertDir(&path);
        // All is checked before anything is written.
        let machines = self.machines(&config, directory)?;
        let broker = self.broker(&config, directory)?;

        let created = Authority::create_if_absent(directory)?;
        let PemPair { certificate, key } = directory.authority();
        let state = if created { State::Created } else { State::Kept };
        files::write_once(&path.join(".gitignore"), "*.key\n")?;
        let fill = |order| self.fill(order, directory);
        Ok(Report {
            in_use: config.security.certs.is_some_and(|certs| absolute(&certs) == path),
            authority: Entry { name: "authority".into(), state, certificate, key, warning: None },
            machines: machines.iter().map(fill).collect::<Result<_, _>>()?,
            broker: broker.as_ref().map(fill).transpose()?,
            mosquitto: mosquitto::write(
                &path,
                broker.as_ref().and_then(|b| b.holder.address.as_ref()),
            )?,
            directory: path,
        })
    }

    fn machines(&self, config: &Config, directory: CertDir<'_>) -> Result<Vec<Order>, Error> {
        let mut known: BTreeSet<_> = directory.machines();
        known.extend(config.machines.keys().chain(&self.add).cloned());
        if let Some(name) = self.renew.iter().find(|name| !known.contains(*name)) {
            return Err(Error::usage(
                format!("cannot renew `{name}`: there is no such machine"),
                format!("name one of {}, or use --add", Vec::from_iter(known).join(", ")),
            ));
        }
        let mut addresses = topology::addresses(config)?;
        if let Some((name, address)) = addresses.iter().find(|(_, at)| at.is_unspecified()) {
            return Err(Error::usage(
                format!("no certificate can name {address}, the address of machine `{name}`"),
                "give it the address at which the others reach it",
            ));
        }
        let order = |name: String| {
            names::check("machine", &name)?;
            let holder = Holder {
                common_name: names::escape(&name).into_owned(),
                address: addresses.remove(&name),
                dials: true,
                files: directory.machine(&name),
            };
            Ok(Order {
                renew: self.renew.contains(&name),
                flag: format!("--renew {name}"),
                name,
                holder,
            })
        };
        known.into_iter().map(order).collect()
    }

    /// A broker gets a certificate if it is reached over TLS and has no authority of its own.
    fn broker(&self, config: &Config, directory: CertDir<'_>) -> Result<Option<Order>, Error> {
        let url = BrokerUrl::parse(&config.mqtt.broker)?;
        if url.tls && config.mqtt.ca_file.is_none() {
            let holder = Holder {
                // No machine's common name holds a space.
                common_name: "Rhea broker".into(),
                address: Some(url.address),
                dials: false,
                files: directory.broker(),
            };
            let flag = "--renew-broker".into();
            Ok(Some(Order { name: "broker".into(), holder, renew: self.renew_broker, flag }))
        } else if self.renew_broker {
            Err(Error::usage(
                "the broker has no certificate from this authority to renew",
                "give `broker` under [mqtt] an mqtts:// URL, and no `ca_file`",
            ))
        } else {
            Ok(None)
        }
    }

    fn fill(&self, order: &Order, directory: CertDir<'_>) -> Result<Entry, Error> {
        let PemPair { certificate, key } = order.holder.files.clone();
        let state = match (certificate.exists(), order.renew) {
            (false, _) => State::Created,
            (true, true) => State::Renewed,
            (true, false) => State::Kept,
        };
        let mut warning = None;
        if state == State::Kept {
            warning =
                order.holder.flaw().map(|flaw| format!("{flaw}; run `rhea certs {}`", order.flag));
        } else {
            Authority::load(directory)?.issue(&order.holder, self.days)?;
        }
        Ok(Entry { name: order.name.clone(), state, certificate, key, warning })
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
