//! The table of results, printed a row at a time as Markdown.

use std::fmt::Display;

use crate::measure::Comparison;

pub struct Table(());

/// What is hoped of Rhea's cost beside another.
#[derive(Clone, Copy)]
pub enum Target {
    /// At most so many times the other's.
    AtMost(f64),
    /// Under so many of the figure's own unit, whatever the other's.
    Under(f64),
    /// At least so many times as fast.
    Faster(f64),
    /// About the other's, which is Rhea's own on a smaller job.
    Flat,
    None,
}

impl Table {
    pub fn new() -> Self {
        println!("| Work | Rhea | Beside | Ratio (range) | Target |");
        println!("|---|---|---|---|---|");
        Self(())
    }

    pub fn row(
        &mut self,
        work: impl Display,
        rhea: impl Display,
        beside: impl Display,
        ratio: impl Display,
        target: impl Display,
    ) {
        println!("| {work} | {rhea} | {beside} | {ratio} | {target} |");
    }

    /// A row for CPU nanoseconds an event, from those of each round.
    pub fn costs(
        &mut self,
        work: &str,
        own: &[f64],
        (peer, other): (&str, &[f64]),
        target: Target,
    ) {
        self.paired(format!("{work}, CPU an event"), "ns", own, (peer, other), target);
    }

    /// A row for any figure in `unit` of which less is better, from those of each round.
    pub fn paired(
        &mut self,
        work: impl Display,
        unit: &str,
        own: &[f64],
        (peer, other): (&str, &[f64]),
        target: Target,
    ) {
        let Comparison { first, second, ratio } = Comparison::of(own, other);
        let (ratio, target) = match target {
            Target::AtMost(times) => (ratio.to_string(), format!("at most {times}")),
            Target::Under(limit) => (ratio.to_string(), format!("under {limit} {unit}")),
            Target::Faster(times) => (
                format!("{} times as fast", Comparison::of(other, own).ratio),
                format!("at least {times}"),
            ),
            Target::Flat => (ratio.to_string(), "about 1".into()),
            Target::None => (ratio.to_string(), String::new()),
        };
        let (own, other) = (format!("{first:.1} {unit}"), format!("{peer}: {second:.1} {unit}"));
        self.row(work, own, other, ratio, target);
    }
}
