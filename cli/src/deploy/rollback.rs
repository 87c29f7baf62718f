//! `rhea rollback`: undoes the last deployment.

use super::rollout::{Flags, Rollout};
use crate::error::Error;
use crate::output::Format;
use crate::parallel;
use crate::remote::{Entry, Facts, Site};

/// Goes back to the version before the last deployment
///
/// The machines keep their last five deployments, so nothing is built or copied. The old program
/// checks the stored state before anything is stopped.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rhea rollback                        every machine that got the last deployment
  rhea rollback --skip-unreachable     those that are on now; run it again for the rest
  rhea rollback --machine edge         one machine")]
pub(crate) struct Rollback {
    #[command(flatten)]
    flags: Flags,
}

impl Rollback {
    pub fn run(&self, format: Format) -> Result<(), Error> {
        let project = self.flags.selection.project()?;
        let mut rollout = Rollout::new(&self.flags, &project, "rollback");
        let mut remotes = rollout.connect(&self.flags.sites(&project)?, Site::visit)?;
        remotes.retain(|(_, remote)| !remote.facts.history.is_empty());

        let facts = Vec::from_iter(remotes.iter().map(|(name, remote)| (&**name, &remote.facts)));
        let (undone, histories) = undo(&facts)?;
        let changes = remotes.iter().zip(histories);
        let changes = changes.map(|(reached, history)| rollout.change(reached, history)).collect();
        // A mark that is left behind only makes the next rollback finish this one again.
        let unmark = || drop(parallel::each(&remotes, |it| it.1.call(&[&["finish_rollback"]])));
        rollout.apply(changes, Some(&undone), format, unmark)
    }
}

/// The deployment to undo, and each machine's history without it.
fn undo(machines: &[(&str, &Facts)]) -> Result<(String, Vec<Vec<Entry>>), Error> {
    let newest = machines.iter().filter_map(|(_, it)| it.history.last()).max_by_key(|it| it.serial);
    let unfinished = machines.iter().find_map(|(_, facts)| facts.unfinished.clone());
    let undone = unfinished.or(newest.map(|entry| entry.deployment.clone())).ok_or_else(|| {
        Error::failed("nothing has been deployed to these machines", "run `rhea deploy`")
    })?;
    let mut histories = Vec::new();
    for (name, facts) in machines {
        let mut history = facts.history.clone();
        history.pop_if(|last| last.deployment == undone);
        if history.is_empty() {
            return Err(Error::failed(
                format!("machine `{name}` has no earlier deployment, so nothing was changed"),
                "use `rhea stop`, or choose the other machines with --machine",
            ));
        }
        histories.push(history);
    }
    // A machine that missed the deployment before the last would go back further than the others.
    let ends = machines.iter().zip(&histories).filter(|(it, left)| it.1.history != **left);
    let ends = Vec::from_iter(ends.filter_map(|((name, _), left)| Some((name, left.last()?))));
    match ends.iter().find(|(_, end)| end.deployment != ends[0].1.deployment) {
        None => Ok((undone, histories)),
        Some((name, _)) => Err(Error::failed(
            format!("`{}` and `{name}` would go back to different deployments", ends[0].0),
            "check out the version that you want and run `rhea deploy`, or take one at a time with \
             --machine",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each digit is a deployment, and one after `!` an unfinished rollback.
    fn after_rollback(fleet: [&str; 2]) -> Result<[String; 2], String> {
        let facts = fleet.map(|machine| {
            let (history, unfinished) = machine.split_once('!').unwrap_or((machine, ""));
            let lines = history.chars().map(|n| format!("history v1 {n} {n} release version\n"));
            let mark = unfinished.chars().map(|n| format!("unfinished {n}\n"));
            Facts::parse(&String::from_iter(lines.chain(mark))).unwrap()
        });
        let (_, left) = undo(&[("a", &facts[0]), ("b", &facts[1])]).map_err(|it| it.to_string())?;
        Ok([0, 1].map(|at| left[at].iter().map(|entry| &*entry.deployment).collect()))
    }

    #[test]
    fn only_the_machines_that_got_the_last_deployment_go_back() {
        assert_eq!(after_rollback(["123", "123"]).unwrap(), ["12", "12"]);
        assert_eq!(after_rollback(["123", "12"]).unwrap(), ["12", "12"]);
    }

    #[test]
    fn a_rerun_finishes_a_rollback_and_begins_no_other() {
        assert_eq!(after_rollback(["12!3", "123"]).unwrap(), ["12", "12"]);
        assert_eq!(after_rollback(["12!3", "12!3"]).unwrap(), ["12", "12"]);
    }

    #[test]
    fn a_rollback_with_nowhere_to_go_is_refused() {
        assert!(after_rollback(["12", "2"]).unwrap_err().contains("`b` has no earlier"));
        assert!(after_rollback(["123", "13"]).unwrap_err().contains("different deployments"));
    }
}
