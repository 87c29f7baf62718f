use std::path::Path;

use rhea::config::Config;
use rhea::mcap::{self, Compression};
use rhea::msgs::sensor_msgs::{Image, LaserScan};
use rhea::msgs::{Encoding, Message, std_msgs};
use rhea::prelude::*;
use rhea::{Status, Terminal};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::read_by_python;

fn run(sinks: impl IntoIterator<Item = Terminal>) -> Status {
    Flow::new("test", sinks).config(Config::default()).run().unwrap()
}

fn count(file: &Path) -> usize {
    mcap::Reader::new(file).items::<Value>().to_vec().map_or(0, |all| all.len())
}

#[test]
fn python_reads_what_several_sinks_write_to_one_file() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("run.mcap");
    let scan =
        LaserScan { range_max: 8.0, ranges: vec![0.5, f32::INFINITY], ..LaserScan::default() };
    let pixels: Vec<u8> = (0..640 * 480 * 3).map(|n| (n % 251) as u8).collect();
    let image = Image { width: 640, height: 480, data: pixels.into(), ..Image::default() };
    for (encoding, compression) in [
        (Encoding::Cdr, Compression::Zstd),
        (Encoding::Ros1, Compression::Lz4),
        (Encoding::Cdr, Compression::None),
    ] {
        let to = |topic| mcap::write(&file, topic).compression(compression);
        run([
            Stream::from_iter([scan.clone()]).sink(to("/scan").encoding(encoding)),
            Stream::from_iter([image.clone()]).sink(to("/image").encoding(encoding)),
            Stream::from_iter([json!({"é": 1})]).sink(to("/plain")),
        ]);
        assert_eq!(
            mcap::read::<Image>(&file, "/image").to_vec().unwrap(),
            std::slice::from_ref(&image)
        );
        let Some(mut read) = read_by_python(&file) else { continue };
        read.sort_by(|a, b| a.0.cmp(&b.0));
        let [(_, _, frame), (_, time, plain), (_, _, sweep)] = &read[..] else {
            panic!("{}", read.len())
        };
        assert!(frame["data"] == json!(image)["data"] && frame["height"] == 480);
        assert_eq!((plain, *time > 1_700_000_000 * 1_000_000_000), (&json!({"é": 1}), true));
        assert_eq!(
            (&sweep["ranges"], &sweep["range_max"]),
            (&json!([0.5, "Infinity"]), &json!(8.0))
        );
    }
}

#[test]
fn an_item_that_does_not_fit_is_rejected_and_the_rest_are_written() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("run.mcap");
    let items =
        Stream::from_iter([json!({"data": "a"}), json!({"date": "b"}), json!({"data": "c"})]);
    let status =
        run([items.sink(mcap::write(&file, "/a").message_type(std_msgs::String::message_type()))]);
    assert_eq!(status.nodes.iter().map(|node| node.rejected).sum::<u64>(), 1);
    let read = mcap::read::<std_msgs::String>(&file, "/a").map(|text| text.data);
    assert_eq!(read.to_vec().unwrap(), ["a", "c"]);
}

#[test]
fn a_cut_file_gives_its_whole_chunks_and_a_damaged_one_fails() {
    let folder = TempDir::new().unwrap();
    let (file, cut) = (folder.path().join("run.mcap"), folder.path().join("cut.mcap"));
    let noise = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        std_msgs::String { data: (0..100_000).map(|_| random.alphanumeric()).collect() }
    };
    run([Stream::from_iter(0..60).map(noise).sink(mcap::write(&file, "/a"))]);
    let mut bytes = std::fs::read(&file).unwrap();
    // Walks the records: an opcode, a length, and for a message index 6 bytes and 16 a message.
    let (mut at, mut whole, mut chunk_end) = (8, 0, 0);
    while bytes[at] != 0x0f {
        let length = u64::from_le_bytes(bytes[at + 1..at + 9].try_into().unwrap()) as usize;
        if bytes[at] == 0x07 {
            let before = whole;
            whole += (length - 6) / 16;
            for (end, expected) in [(chunk_end - 1, before), (chunk_end, whole)] {
                std::fs::write(&cut, &bytes[..end]).unwrap();
                assert_eq!(count(&cut), expected, "cut at {end}");
            }
        }
        at += 9 + length;
        chunk_end = at;
    }
    assert_eq!(whole, 60);
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xff;
    std::fs::write(&cut, bytes).unwrap();
    let error = mcap::read::<Value>(&cut, "/a").to_vec().unwrap_err();
    assert!(error.cause().contains("is damaged after"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quiet_stream_reaches_the_file_while_it_is_still_open() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("run.mcap");
    let stored = Stream::from_iter(0..3).concat(Stream::never()).sink(mcap::write(&file, "/a"));
    let _running = Flow::new("test", [stored]).config(Config::default()).start().await.unwrap();
    let began = std::time::Instant::now();
    while count(&file) < 3 {
        assert!(began.elapsed() < secs(60), "no chunk was closed");
        tokio::time::sleep(millis(50)).await;
    }
}
