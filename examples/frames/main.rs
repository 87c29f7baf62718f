//! Puts shuffled video frames back in order with a join pattern, after Oliver Bračevac's talk on
//! CorrL (REBLS 2015).

use std::num::NonZeroUsize;
use std::process::ExitCode;

use bytes::Bytes;
use clap::Parser;
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

/// A frame arrives among the others of its burst, in any order.
const BURST: u64 = 12;

/// Shuffles the frames of a made-up video, puts them back in order, and prints the ids of each chunk.
#[derive(Parser)]
#[command(name = "frames")]
struct Options {
    /// How many frames the video has
    #[arg(long, value_name = "N", default_value_t = 30)]
    count: u64,
    /// How many frames make a chunk
    #[arg(long, value_name = "N", default_value = "4")]
    chunk: NonZeroUsize,
    /// Decides the shuffle
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    rhea: rhea::Args,
}

#[derive(Clone, Serialize, Deserialize)]
struct Frame {
    id: u64,
    pixels: Bytes,
}

fn in_order(shuffled: &Stream<Frame>, size: usize) -> Stream<Vec<Frame>> {
    let mut join = JoinPattern::new();
    let frames = join.input(shuffled);
    let end = join.completion_of(frames);
    let buffer = join.channel_with([Vec::new()]);
    let wanted = join.channel_with([0]);

    // Rules are tried in the order written, so a full buffer leaves before it can grow further.
    join.rule(buffer).when(move |chunk| chunk.len() == size).then(move |chunk, out| {
        out.emit(chunk);
        out.send(buffer, Vec::new());
    });
    join.rule((frames, buffer, wanted)).when(|(frame, _, id)| frame.id == *id).then(
        move |(frame, mut chunk, id), out| {
            chunk.push(frame);
            out.send(buffer, chunk);
            out.send(wanted, id + 1);
        },
    );
    join.rule((end, buffer))
        .when(|(_, rest)| !rest.is_empty())
        .then(|(_, rest), out| out.emit(rest));
    join.into_stream().parameter("chunk", size)
}

fn shuffled(count: u64, seed: u64) -> Stream<Frame> {
    let pixels = Bytes::from(vec![0; 160 * 120]);
    Stream::from_iter((0..count).step_by(BURST as usize)).flat_map(move |first| {
        let mut ids = Vec::from_iter(first..count.min(first.saturating_add(BURST)));
        fastrand::Rng::with_seed(seed ^ first).shuffle(&mut ids);
        Vec::from_iter(ids.into_iter().map(|id| Frame { id, pixels: pixels.clone() }))
    })
}

pub(crate) fn main() -> ExitCode {
    let options = Options::parse();
    let chunks = in_order(&shuffled(options.count, options.seed), options.chunk.get());
    let ids = chunks.map(|chunk| Vec::from_iter(chunk.iter().map(|frame| frame.id)));
    Flow::new("frames", [ids.sink(files::jsonl("-"))]).args(options.rhea).main()
}
