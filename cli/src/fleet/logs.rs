//! `rhea logs`: what the machines have written, side by side.

use std::time::Duration;

use rhea::control::{LogLines, Request};

use super::socket::Socket;
use super::{Member, Place, Scope, nothing_runs};
use crate::error::Error;
use crate::output::Format;
use crate::text::{Labels, hanging};

const POLL: Duration = Duration::from_millis(250);

/// Prints the machines' logs
///
/// A deployed machine's log has all that its program wrote, also after it has ended. A process on
/// this computer gives its last 1,000 log lines.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea logs                            the last 100 lines of each machine
  rhea logs --machine edge -n 1000
  rhea logs --follow                   new lines too, as they come")]
pub(crate) struct Logs {
    #[command(flatten)]
    scope: Scope,
    /// How many lines of each machine
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 100)]
    lines: u32,
    /// Go on printing new lines
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let (project, members) = self.scope.find()?;
        if members.is_empty() {
            return Err(nothing_runs(&project));
        }
        let labels = Labels::new(members.iter().map(|it| it.name().into()).collect(), format);
        let print = |member: &Member| {
            let each = |line: &str| {
                if labels.write(std::io::stdout(), member.name(), line).is_err() {
                    // The reader has gone, and other machines may stay silent for ever.
                    std::process::exit(0);
                }
            };
            let complain = |cause: &String| {
                crate::output::note(format!("machine `{}`: {}", member.name(), hanging(cause)));
            };
            self.read(member, each).inspect_err(complain).is_ok()
        };
        let were_read: Vec<bool> = match self.follow {
            false => members.iter().map(print).collect(),
            true => std::thread::scope(|scope| {
                let threads = Vec::from_iter(members.iter().map(|it| scope.spawn(|| print(it))));
                threads.into_iter().map(|thread| thread.join().unwrap_or(false)).collect()
            }),
        };
        match were_read.contains(&false) {
            false => Ok(()),
            true => Err(Error::failed("not every log could be read", "see `rhea status`")),
        }
    }

    fn read(&self, member: &Member, each: impl Fn(&str)) -> Result<(), String> {
        let Place::Deployed(remote) = &member.place else {
            return self.poll(&member.socket()?, each);
        };
        if remote.facts.release.is_none() {
            return Err("nothing is deployed there".into());
        }
        let call = [if self.follow { "follow" } else { "logs" }, &self.lines.to_string()];
        remote.watch(&call, each).map_err(|fault| fault.to_string())
    }

    fn poll(&self, socket: &Socket, each: impl Fn(&str)) -> Result<(), String> {
        let LogLines { lines, mut next } = socket.ask(&Request::Logs { from: 0 })?;
        lines[lines.len().saturating_sub(self.lines as usize)..].iter().for_each(|it| each(it));
        while self.follow && socket.is_open() {
            std::thread::sleep(POLL);
            let Ok(news) = socket.ask::<LogLines>(&Request::Logs { from: next }) else { continue };
            if let missed @ 1.. = news.next.saturating_sub(next + news.lines.len() as u64) {
                each(&format!("({missed} lines came too fast to be shown)"));
            }
            news.lines.iter().for_each(|line| each(line));
            next = news.next;
        }
        Ok(())
    }
}
