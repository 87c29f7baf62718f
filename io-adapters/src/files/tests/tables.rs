//! Tables as people save them.

use super::*;
use crate::files::{Decimal, MAX_LINE};

const CLEAN: &str = "time,key,value\n1,é,1234.5\n2,007,-2\n";

fn clean() -> Vec<Reading> {
    vec![reading(1, "é", 1234.5), reading(2, "007", -2.0)]
}

#[test]
fn every_layout_gives_the_clean_result() {
    for text in [
        CLEAN,
        "\u{feff}time,key,value\r\n1,é,1234.5\r\n2,007,-2",
        "time,key,value\r1,é,1234.5\r2,007,-2\r",
        "time;key;value;;\n1;é;1234,5;;\n;;;;\n2;007;-2;;\n;;;;\n",
        "time\tkey\tvalue\n1\té\t1.234,5\n2\t007\t−2\n",
        "time|key|value\n1|é|1\u{a0}234,5\n2|007|-2.0\n",
        "  time   key  value\n 1  é  1234.5 \n\n 2 007 -2e0\n",
        "\"time\",\"key\",\"value\"\n\"1\",\"é\",\"1,234.5\"\n\"2\",\" 007 \",\" -2\"\n",
        "time,key,value\n1,é,1234.5\n2,=\"007\",-2\n",
        "sep=;\ntime key value\nExported, by \"me\n\nTime ; KEY ; Value \n1 ; é ; 1'234.5\n   \n2;007\0;-2\n",
        "value,note,key,time,more\n1234.5,\"a\n\nb,\"\"c\"\"\",é,1\n-2,5\" pipe,007,2,x\n",
        "time,key,value\n1,é,１２３４．５\n2,007,－２\n",
        "# time,key,value\n1,é,1234.5\n2,007,-2\n",
    ] {
        let outcome = read("a.csv", text);
        assert_eq!((outcome.items(), outcome.lines()), (clean(), vec![]), "{text:?}");
    }
}

#[test]
fn every_encoding_gives_the_clean_result() {
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read("a.txt", utf16).items(), clean());
    assert_eq!(read("a.csv.gz", gzip(CLEAN)).items(), clean());
    let late = [b"time,key,value\n", &b"0,a,0\n".repeat(50_000)[..], b"1,\xe9,1234.5\n"].concat();
    assert_eq!(read("a.csv", late).items().pop(), Some(clean().remove(0)));
    let cyrillic = |reader: Reader| reader.encoding("windows-1251".parse().ok());
    assert_eq!(&*read_with("a.csv", b"time,key,value\n1,\xff,1", cyrillic).items()[0].key, "я");
}

#[test]
fn a_bad_row_is_rejected_with_its_line_and_the_rest_are_read() {
    let long = "x".repeat(MAX_LINE + 1);
    let outcome = read(
        "a.csv",
        format!(
            "title\ntime,key,value\ns,,°C\n1,\"a\nb\",1\n2,a,\n3,a,NaN\n4,a,1,234.5\n\
             5,\"a,1\n6,a,6\n{long}\n7,\"a\",7\n8,a\nTotal,,14\n9,a,1e999\n{long}"
        ),
    );
    assert_eq!(
        outcome.items(),
        [reading(1, "a\nb", 1.0), reading(6, "a", 6.0), reading(7, "a", 7.0)]
    );
    assert_eq!(outcome.lines(), [3, 6, 7, 8, 9, 11, 13, 14, 15, 16]);
    assert_eq!(outcome.rejects[2].cause, "column `value`: `NaN` is not a finite number");
}

#[test]
fn an_unreadable_file_says_why() {
    let whole = gzip(&CLEAN.repeat(100));
    for (bytes, expected) in [
        (&b""[..], "it is empty"),
        (b"time,key,value\n", "no rows"),
        (b"1,2,3.5\n2,2,4\n", "it has no header"),
        (
            b"time,key,value\n1,a,x\n2,a,y\n",
            "no row is readable (2 rejected)\n  line 2: column `value`: `x`",
        ),
        (
            b"A title\ntime;key;valeu\n1;a;2,5\n",
            "line 2 has `time`, `key`, `valeu`\nhelp: did you mean `valeu`?",
        ),
        (b"A long title, yes\n\nx;y;z\n1;a;2,5\n2;a;3\n", "line 3 has `x`, `y`, `z`"),
        (b"time,key,value,value\n1,a,2,3\n", "columns 3 and 4 are both named `value`"),
        (b"PK\x03\x04", "save the table as CSV"),
        (&whole[..whole.len() - 10], "damaged or cut short"),
    ] {
        read("a.csv", bytes).assert_fails(expected);
    }
}

#[test]
fn an_exact_name_beats_another_case() {
    assert_eq!(read("a.csv", "time,key,Value,value\n1,a,2,3").items()[0].value, 3.0);
}

fn values(cells: &str, decimal: Option<Decimal>) -> Outcome<Reading> {
    let rows: String = cells.split('|').map(|cell| format!("1;a;{cell}\n")).collect();
    read_with("a.csv", format!("time;key;value\n{rows}"), |reader| reader.decimal(decimal))
}

#[test]
fn other_rows_settle_a_number_that_could_be_read_two_ways() {
    let far = format!("1.234|{}2,5", "7|".repeat(20_000));
    for (cells, first) in [
        ("1.234|2,5", 1234.0),
        ("1.234|2.5", 1.234),
        ("1,234|0,125", 1.234),
        ("1,234|1,234,567", 1234.0),
        ("-1,234|12,34,567.5", -1234.0),
        ("1.234|2.345", 1.234),
        ("1.234|9,5|1.5|2.5|3.5|4.5|5.5", 1.234),
        (&far, 1234.0),
    ] {
        assert_eq!(values(cells, None).items()[0].value, first, "{:.40}", cells);
    }
    assert_eq!(read("a.csv", "time;key;value;x\n1;a;1.234;0,5\n2;a;5;1").items()[0].value, 1234.0);
}

#[test]
fn a_number_that_stays_ambiguous_names_the_option() {
    values("564|1.035", None)
        .assert_fails("line 3: column `value`: `1.035` may have three decimals");
    values("1.035|1.5|2,5", None).assert_fails("--decimal");
    read("a.csv", "time,key,value\n1,a,\"1,035\"").assert_fails("--decimal");
    assert_eq!(values("564|1.035", Some(Decimal::Comma)).items()[1].value, 1035.0);
    assert_eq!(values("564|1.035", Some(Decimal::Point)).items()[1].value, 1.035);
}

#[test]
fn marks_out_of_place_are_no_number() {
    let outcome = values("1|1.2.3|12 34|1,23,4|1,2.5|0 123|5 %|1.234,5,6|-|,", None);
    assert_eq!(outcome.items().len(), 1);
    assert_eq!(values("1|2.5", Some(Decimal::Comma)).lines(), [3]);
}

#[test]
fn random_bytes_never_panic() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let pieces: [&[u8]; 20] = [
            b",",
            b",",
            b";",
            b"\n",
            b"\n",
            b"\r",
            b"\"",
            b"=\"",
            b" ",
            b"\xe9",
            b"\xc3\xa9",
            b".",
            b"1",
            b"23",
            b"99999999999",
            b"-",
            b"e",
            b":",
            b"2024-03-01",
            b"1/2/03 ",
        ];
        let mut bytes = b"time,key,value\n".to_vec();
        (0..400).for_each(|_| bytes.extend(pieces[rng.usize(..pieces.len())]));
        println!("seed {seed}");
        let outcome = read("a.csv", &bytes);
        assert!(outcome.error.is_some() || !outcome.items.is_empty());
    }
}

#[test]
fn a_second_header_is_passed_over_unless_it_moves_the_columns() {
    let joined = read("a.csv", format!("{CLEAN}\u{feff}{CLEAN}"));
    assert_eq!((joined.items(), joined.lines()), ([clean(), clean()].concat(), vec![4]));
    assert_eq!(joined.rejects[0].cause, "it repeats the header");
    for (text, line, items) in [
        ("time,key,value,volts\n1,a,5,3\ntime,key,volts,value\n2,a,3,5\n", 3, 1),
        ("time,key,value\n1,a,5\ntime,key,volts,value\n2,a,3\n", 3, 1),
        ("Columns,time,key,value\ntime,value,key,volts\n1,5,7,3\n", 2, 0),
    ] {
        let outcome = read("a.csv", text);
        outcome.assert_fails(&format!("line {line}: it is a header too"));
        assert_eq!(outcome.items.len(), items);
    }
}
