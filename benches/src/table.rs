//! The table of results, printed a row at a time as Markdown.

use std::fmt::Display;

pub struct Table(());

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
}
