//! What each process takes, and whether that stays flat.

use std::collections::BTreeMap;
use std::io::Result;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use crate::fleet::Fleet;
use crate::load::Load;
use crate::verdict::{Report, verdict};

struct Measure {
    unit: &'static str,
    decimals: usize,
    /// It is flat if it grows by no more than this factor, and then this amount.
    allowed: (f64, f64),
    /// Whether it follows the worst backlog that a run has met, so that two runs do not compare.
    is_of_one_run: bool,
}

const MEASURES: [Measure; 4] = [
    Measure { unit: "MiB", decimals: 1, allowed: (1.1, 1.0), is_of_one_run: true },
    // A worker has a thread more for each group of nodes that has moved to it.
    Measure { unit: "threads", decimals: 0, allowed: (1.0, 2.0), is_of_one_run: false },
    Measure { unit: "descriptors", decimals: 0, allowed: (1.0, 2.0), is_of_one_run: false },
    // A store grows by doubling.
    Measure { unit: "MiB stored", decimals: 1, allowed: (2.0, 1.0), is_of_one_run: false },
];

const FEWEST_IN_A_ROLE: usize = 10;

/// Where a machine stands when it is sampled.
pub struct Stage {
    pub at: Duration,
    pub run: usize,
    /// Whether a worker runs the nodes that fail over. It is known from their first move on.
    pub is_host: Option<bool>,
}

pub struct Sample {
    stage: Stage,
    cpu_seconds: f64,
    /// In the order of [`MEASURES`].
    values: [f64; 4],
}

impl Sample {
    /// `None` if the process is just ending.
    pub fn of(pid: u32, state_dir: &Path, stage: Stage) -> Option<Self> {
        let process = Path::new("/proc").join(pid.to_string());
        let status = std::fs::read_to_string(process.join("status")).ok()?;
        let field = |name: &str| -> Option<f64> {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            value.split_whitespace().next()?.parse().ok()
        };
        // Resident pages of the binary come and go with the page cache, and cannot leak.
        let memory = (field("RssAnon:")? + field("VmSwap:")?) / 1024.0;
        let descriptors = process.join("fd").read_dir().ok()?.count() as f64;
        let files = state_dir.read_dir().into_iter().flatten().flatten();
        let stored: u64 = files.flat_map(|file| file.metadata()).map(|file| file.len()).sum();
        let values = [memory, field("Threads:")?, descriptors, stored as f64 / f64::from(1 << 20)];

        let stat = std::fs::read_to_string(process.join("stat")).ok()?;
        let user_and_system = stat.rsplit(')').next()?.split_whitespace().skip(11).take(2);
        let hundredths: f64 = user_and_system.flat_map(str::parse::<f64>).sum();
        Some(Self { stage, cpu_seconds: hundredths / 100.0, values })
    }
}

/// Compares the last sixth of the run with the third, by which time the server no longer restarts.
pub fn judge(fleet: &Fleet, load: Load, report: &mut Report) {
    let sixth = |n: u32| load.length * (n - 1) / 6..load.length * n / 6;
    let mut cpu_seconds = 0.0;
    for (name, machine) in &fleet.machines {
        let mut stages = machine.samples.iter().map(|sample| &sample.stage);
        let has_restarted = stages.any(|it| it.at >= sixth(3).start && it.run != machine.runs);
        let within = |span: Range<_>| {
            Vec::from_iter(machine.samples.iter().filter(|it| span.contains(&it.stage.at)))
        };
        for (role, spans) in by_role([within(sixth(3)), within(sixth(6))]) {
            let subject = format!("{name}{role}, in run {}", machine.runs);
            report.judge(&subject, compare(&spans, has_restarted));
        }
        let by_run =
            BTreeMap::from_iter(machine.samples.iter().map(|it| (it.stage.run, it.cpu_seconds)));
        cpu_seconds += by_run.values().sum::<f64>();
    }
    let share = 100.0 * cpu_seconds / load.length.as_secs_f64();
    report.note("CPU", format!("{share:.1}% of a core"));
}

/// The samples of the early and the late span.
type Spans<'a> = [Vec<&'a Sample>; 2];

/// A worker takes less while it stands by, which would hide a leak or feign one. So each role that
/// both spans have enough of is compared by itself. If there is none, all samples are.
fn by_role(spans: Spans<'_>) -> Vec<(&'static str, Spans<'_>)> {
    let roles = [(true, " as host"), (false, " on standby")].map(|(is_host, role)| {
        let mut spans = spans.clone();
        spans.iter_mut().for_each(|span| span.retain(|it| it.stage.is_host == Some(is_host)));
        (role, spans)
    });
    let mut roles = Vec::from(roles);
    roles.retain(|(_, spans)| spans.iter().all(|span| span.len() >= FEWEST_IN_A_ROLE));
    if roles.is_empty() { vec![("", spans)] } else { roles }
}

fn compare(spans: &Spans<'_>, has_restarted: bool) -> Result<String> {
    let mut is_flat = true;
    let figures = Vec::from_iter(MEASURES.iter().enumerate().map(|(index, measure)| {
        let Measure { unit, decimals, allowed: (factor, amount), is_of_one_run } = *measure;
        let [early, late] = spans.each_ref().map(|samples| median(samples, index));
        let mark = if is_of_one_run && has_restarted {
            " (of different runs, so not judged)"
        } else if late <= early * factor + amount {
            ""
        } else {
            is_flat = false;
            " (not flat)"
        };
        format!("{early:.decimals$} → {late:.decimals$} {unit}{mark}")
    }));
    verdict(is_flat, figures.join(", "))
}

/// NaN, which is never flat, if there is no sample.
fn median(samples: &[&Sample], index: usize) -> f64 {
    let mut values = Vec::from_iter(samples.iter().map(|sample| sample.values[index]));
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
