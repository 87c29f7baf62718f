//! What a machine makes of its peers' notices.

use std::time::Duration;

use super::{Control, Event};
use crate::Error;
use crate::cluster::notice::{Notice, Running};
use crate::cluster::outline::Outline;
use crate::cluster::peer::Standing;

impl Control {
    pub(super) fn handle_notice(&mut self, now: Duration, from: usize, notice: Notice) {
        let peer = &mut self.peers[from];
        match notice {
            Notice::Hello { program, version, like, running } => {
                peer.said.version = version;
                if program != self.digest {
                    (peer.said.standing, self.has_news) = (Standing::Foreign, true);
                    return peer.session.tell(now, &Notice::Outline(self.outline.clone()));
                }
                if !peer.is_listed && !self.admit(now, from, like) {
                    return;
                }
                let peer = &mut self.peers[from];
                peer.said.standing = Standing::Greeted;
                self.is_own_plan &=
                    !(self.membership.only_copies && self.coordinator == Some(from));
                if !std::mem::replace(&mut peer.ever_greeted, true) && !peer.only_copies {
                    self.last_greeting = now;
                }
                self.has_news = true;
                if let Some(running) = running {
                    self.handle_running(from, running);
                }
            }
            Notice::Outline(theirs) => self.handle_outline(from, &theirs),
            _ if !peer.is_member() => {}
            Notice::Running(running) => self.handle_running(from, running),
            Notice::Rtts(rtts) => (peer.said.rtts, self.has_news) = (rtts, true),
            Notice::Report(report) if peer.said.standing == Standing::Running => {
                peer.report = report;
            }
            Notice::Report(_) => {}
            // A member only passes on what it was told, and never ends the flow itself.
            Notice::Failed(_) if peer.only_copies => {}
            Notice::FailedAlone(error) => {
                tracing::error!(
                    "machine `{}` has failed, and the others go on: {error}",
                    peer.name
                );
                peer.said.failure = Some(error);
            }
            Notice::Refused(error) if self.membership.settings.like.is_some() => {
                // It will take nothing from our links, so the stop must not wait for them.
                peer.said.standing = Standing::Foreign;
                self.events.push_back(Event::Excluded(error));
            }
            Notice::Refused(_) => {}
            Notice::Crowd(senders) => peer.session.path.share_with(senders),
            Notice::Look(look) => self.events.push_back(Event::Look(from, look)),
            Notice::Failed(failure) => self.events.push_back(Event::Failed(failure)),
            Notice::Stopping => peer.said.stopping = true,
            Notice::Finished { stopped } => peer.said.finished = Some(stopped),
        }
    }

    fn handle_running(&mut self, from: usize, theirs: Running) {
        let peer = &mut self.peers[from];
        if peer.only_copies || self.membership.only_copies {
            // The outlines agree, and that covers all that joins the two.
            peer.said.standing = Standing::Running;
            return;
        }
        let offered = self.events.iter().find_map(|event| match event {
            Event::Plan { plan, .. } => Some(plan),
            _ => None,
        });
        let Some(ours) = self.running.as_ref().map(|(ours, _)| &ours.plan).or(offered) else {
            peer.said.standing = Standing::Running;
            return self.events.push_back(Event::Plan { epoch: theirs.epoch, plan: theirs.plan });
        };
        if *ours == theirs.plan {
            peer.said.standing = Standing::Running;
            self.is_own_plan &= self.coordinator != Some(from);
            return;
        }
        peer.said.standing = Standing::Foreign;
        let cause = format!(
            "`{}` and `{}` run different plans, since one restarted while they were cut off",
            self.name, peer.name
        );
        // Both compare the same two ages, so exactly one gives way.
        if (peer.said.told_age, &self.name) < (theirs.age, &peer.name) {
            let help = format!("start `{}` again, and it takes the plan that runs", self.name);
            self.events.push_back(Event::Excluded(Error::new(cause).help(help)));
        } else {
            tracing::warn!("{cause}\nhelp: start `{}` again", peer.name);
        }
    }

    fn handle_outline(&mut self, from: usize, theirs: &Outline) {
        let (here, there) = (&self.name, &self.peers[from].name);
        let difference = self.outline.difference(here, theirs, there);
        let help = "run the same program on every machine, with the same rhea.toml and the same \
                    flags; only those that configure a source or a sink may differ";
        if self.coordinator == Some(from) && (self.running.is_none() || self.is_own_plan) {
            let cause = format!(
                "machine `{here}` runs another flow than the coordinator `{there}`: {difference}"
            );
            self.events.push_back(Event::Excluded(Error::new(cause).help(help)));
        } else {
            tracing::error!(
                "machine `{there}` runs another flow, and takes no part: {difference}\nhelp: {help}"
            );
        }
    }
}
