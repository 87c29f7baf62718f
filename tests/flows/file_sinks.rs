//! Files that rotate, and files that items choose.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rhea::Terminal;
use rhea::prelude::*;

/// The sink's count of rejects.
fn run(sink: Terminal) -> Result<u64, rhea::RunError> {
    let status = Flow::new("files", [sink.name("out")]).config(Default::default()).run()?;
    Ok(status.node("out").unwrap().rejected)
}

fn contents(directory: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let read = |it: fs::DirEntry| {
        Some((it.file_name().into_string().ok()?, fs::read_to_string(it.path()).ok()?))
    };
    entries.filter_map(read).collect()
}

#[test]
fn each_part_is_whole_and_none_is_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let sink = files::rotating(directory.path().join("log.csv")).max_bytes(12);
        run(Stream::from_iter(10..15).sink(sink)).unwrap();
    }
    let parts = contents(directory.path());
    assert!(parts.keys().all(|name| name.starts_with("log-2") && name.ends_with(".csv")));
    let one_run = ["value\n10\n11\n", "value\n12\n13\n", "value\n14\n"];
    assert_eq!(Vec::from_iter(parts.values()), [one_run, one_run].concat());
}

#[test]
fn an_old_file_is_left_for_a_new_one() {
    for (age, expected) in [(secs(0), &["1\n", "2\n"][..]), (hours(1), &["1\n2\n"])] {
        let directory = tempfile::tempdir().unwrap();
        let mut config = rhea::config::Config::default();
        config.limits.batch_items = 1;
        let sink = files::rotating(directory.path().join("log.jsonl")).max_age(age);
        Flow::new("files", [Stream::from_iter(1..3).sink(sink)]).config(config).run().unwrap();
        assert_eq!(Vec::from_iter(contents(directory.path()).values()), expected);
    }
}

#[test]
#[cfg(unix)]
fn no_item_leads_out_of_the_directory() {
    let root = tempfile::tempdir().unwrap();
    let inside = root.path().join("inside");
    fs::create_dir(&inside).unwrap();
    std::os::unix::fs::symlink(root.path().join("outside"), inside.join("link")).unwrap();
    let names =
        Stream::from_iter(["a", "../b", "..", "link", &"x".repeat(999), "a"].map(String::from));
    assert_eq!(
        run(names.sink(files::each(&inside, "{}", |name: &String| [name.clone()]))).unwrap(),
        2
    );
    let stored = contents(&inside);
    assert_eq!(Vec::from_iter(stored.keys()), ["%2E.", "%2E.%2Fb", "a"]);
    assert_eq!(stored["a"], "\"a\"\n\"a\"\n");
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    let upward = files::each(&inside, "../{}", |n: &u8| [n.to_string()]);
    assert!(run(Stream::just(1).sink(upward)).unwrap_err().to_string().contains("no file inside"));
}

#[test]
fn contents_replace_a_whole_file() {
    let directory = tempfile::tempdir().unwrap();
    let sink = files::each(directory.path(), "in/{}.txt", |n: &u8| [(n % 2).to_string()]);
    run(Stream::from_iter(1..=3).sink(sink.contents(u8::to_string))).unwrap();
    let expected = [("0.txt", "2"), ("1.txt", "3")].map(|(name, text)| (name.into(), text.into()));
    assert_eq!(contents(&directory.path().join("in")), BTreeMap::from(expected));
}

#[test]
fn the_rejects_of_a_column_of_values_can_be_stored() {
    let directory = tempfile::tempdir().unwrap();
    let [input, good, bad] =
        ["in.csv", "good.jsonl", "bad.jsonl"].map(|it| directory.path().join(it));
    std::fs::write(&input, "n,heat\n1,1.5\n2,warm\n3,2.5\n").unwrap();
    let values = files::Reader::csv(input).values("heat");
    let sinks = [values.sink(files::jsonl(&good)), values.rejects().sink(files::jsonl(&bad))];
    Flow::new("values", sinks).config(Default::default()).run().unwrap();
    let [good, bad] = [good, bad].map(|path| std::fs::read_to_string(path).unwrap());
    assert_eq!(good, "1.5\n2.5\n");
    assert!(bad.lines().count() == 1 && bad.contains("line 3"), "{bad}");
}
