//! What the sinks leave in a file.

use std::io::Read;
use std::task::{Context, Poll, Waker};

use rhea_core::Data;
use rhea_core::executor::End;
use rhea_core::ops::{Sink, SinkWriter};
use serde_json::{Value, json};

use super::*;
use crate::files::typed;

/// Writes `items` over a file that holds `old`, and returns the file as it is after `end`, or
/// while the sink is still open.
fn written<T: Data>(name: &str, mut items: Vec<T>, end: Option<End>) -> (Vec<u8>, Option<Error>) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, "old").unwrap();
    let sink = path.to_str().unwrap().parse::<crate::Endpoint>().unwrap().write();
    let mut writer = Sink::<T>::open(&sink).unwrap();
    let cx = &mut Context::from_waker(Waker::noop());
    let Poll::Ready(result) = writer.poll_write(&mut items, cx) else {
        panic!("files do not wait")
    };
    if let Some(end) = end {
        assert_eq!(SinkWriter::<T>::poll_close(&mut writer, &end, cx), Poll::Ready(Ok(())));
    }
    (std::fs::read(&path).unwrap(), result.err())
}

fn text_of(name: &str, items: Vec<Value>) -> String {
    String::from_utf8(written(name, items, None).0).unwrap()
}

#[test]
fn nested_fields_become_dotted_columns() {
    let items =
        vec![json!({"a": {"x": 1, "y": [1, 2]}, "b": "p\"q"}), json!({"a": null, "b": true})];
    assert_eq!(text_of("o.csv", items), "a.x,a.y,b\n1,\"[1,2]\",\"p\"\"q\"\n,,true\n");
    assert_eq!(text_of("o.tsv", vec![json!([1.5, "a\tb"])]), "0\t1\n1.5\t\"a\tb\"\n");
    assert_eq!(text_of("o.csv", vec![json!(7)]), "value\n7\n");
}

#[test]
fn text_is_never_a_formula() {
    let items =
        vec![json!({"=k": "=1+1", "a": "@x", "b": "-2+3", "c": "-5", "d": -5, "e": "x;=1"})];
    assert_eq!(text_of("o.csv", items), "'=k,a,b,c,d,e\n'=1+1,'@x,'-2+3,-5,-5,\"x;=1\"\n");
}

#[test]
fn a_field_with_no_column_fails_after_the_rows_ahead_of_it() {
    let (bytes, error) = written("o.csv", vec![json!({"a": 1}), json!({"a": 2, "b": 3})], None);
    assert_eq!(bytes, b"a\n1\n");
    assert!(error.unwrap().cause().contains("the field `b`"));
}

#[test]
fn what_is_written_reads_back() {
    let items =
        vec![reading(-1, " a,\"b\"\nc ", 1.234), reading(2, "", -1e300), reading(3, "007", 5.0)];
    for name in ["o.csv", "o.tsv.gz", "o.jsonl", "o.jsonl.gz"] {
        let (bytes, _) = written(name, items.clone(), Some(End::Stop));
        assert_eq!(
            run(name, bytes, |reader| typed::open::<Reading>(&reader)).items(),
            items,
            "{name}"
        );
    }
}

#[test]
fn a_compressed_file_is_readable_while_it_is_open() {
    let (bytes, _) = written("o.jsonl.gz", vec![1, 2], None);
    let mut text = [0; 4];
    flate2::read::GzDecoder::new(&bytes[..]).read_exact(&mut text).unwrap();
    assert_eq!(&text, b"1\n2\n");
}

#[test]
fn an_old_file_outlives_a_run_that_gave_nothing() {
    for (end, left) in [(End::Error("no".into()), "old"), (End::Stop, "old"), (End::Complete, "")] {
        assert_eq!(written::<u8>("o.jsonl", vec![], Some(end)).0, left.as_bytes());
    }
}
