//! A camera frame through ten operators. With no copy, its size makes no difference.

use bytes::Bytes;
use rhea::prelude::*;

use crate::measure::compare;
use crate::table::Table;

const FRAMES: usize = 200_000;
const VGA: usize = 640 * 480 * 3;

fn pass(frame: &Bytes) {
    let (address, size) = (frame.as_ptr().addr(), frame.len());
    let frames = Stream::from_iter(std::iter::repeat_n(frame.clone(), FRAMES + 1))
        .filter(|frame| !frame.is_empty())
        .map(|frame| frame.slice(..))
        .enumerate()
        .skip(1)
        .map(|(_, frame)| frame)
        .filter_map(Some)
        .take_while(move |frame| frame.len() == size)
        .flat_map(|frame| [frame])
        .inspect(|frame| assert!(!frame.is_empty()))
        .filter(move |frame| frame.as_ptr().addr() == address);
    let uncopied = frames.fold(0, |count, _| count + 1).to_vec().expect("the flow runs");
    assert_eq!(uncopied, [FRAMES], "a frame was copied");
}

pub fn run(table: &mut Table) {
    let [large, small] = [VGA, 16].map(|size| Bytes::from(vec![7; size]));
    let cost = compare(FRAMES as u64, || pass(&large), || pass(&small));
    table.row(
        "A VGA frame through ten operators",
        format_args!("{:.0} ns, at the same address", cost.first),
        format_args!("16 bytes: {:.0} ns", cost.second),
        cost.ratio,
        "no copy",
    );
}
