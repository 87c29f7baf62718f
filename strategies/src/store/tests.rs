use std::fs;
use std::path::Path;
use std::sync::mpsc;

use rhea_core::durable::{Commit, MemoryStore, Store, Write};
use rhea_core::{Error, Result};

use super::open::FILE;
use super::table::{ABOUT, ENTRIES, FORMAT};
use super::{DiskStore, Snapshot};

fn commit(store: &dyn Store, writes: Vec<Write>) -> Result<()> {
    let (sender, outcome) = mpsc::channel();
    store.commit(Commit::new(writes, move |outcome| sender.send(outcome).unwrap()));
    outcome.recv().unwrap()
}

fn put(key: &str, value: &str) -> Write {
    Write::Put(key.into(), value.to_owned().into())
}

fn values(store: &dyn Store) -> Result<Vec<String>> {
    let entries = store.read(b"", &[0xff], usize::MAX)?;
    Ok(entries.iter().map(|(_, value)| String::from_utf8_lossy(value).into()).collect())
}

fn filled() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let store = DiskStore::open(directory.path(), false).unwrap();
    commit(&store, (0..500).map(|n| put(&format!("{n:03}"), &format!("reading {n}"))).collect())
        .unwrap();
    directory
}

/// Both ways of opening refuse it alike, and leave every byte.
#[track_caller]
fn refusal(directory: &Path) -> String {
    let before = fs::read(directory.join(FILE)).unwrap();
    assert!(Snapshot::open(directory).is_err());
    let error = DiskStore::open(directory, false).err().expect("a refusal").to_string();
    assert!(fs::read(directory.join(FILE)).unwrap() == before, "the file was changed");
    assert!(error.contains(FILE) && error.contains("help: "), "{error}");
    error
}

#[test]
fn it_holds_what_a_store_in_memory_would_across_reopenings() {
    let (directory, model) = (tempfile::tempdir().unwrap(), MemoryStore::default());
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..4 {
        let store = DiskStore::open(directory.path(), false).unwrap();
        for _ in 0..20 {
            let mut write = || {
                let (key, other) = (vec![random.u8(..40)], vec![random.u8(..40)]);
                match random.u8(..10) {
                    0 => Write::DeleteRange(key, other),
                    1 | 2 => Write::Delete(key),
                    _ => Write::Put(key, vec![other[0]; random.usize(..9000)].into()),
                }
            };
            let writes: Vec<_> = (0..8).map(|_| write()).collect();
            model.commit(Commit::new(writes.clone(), drop));
            store.commit(Commit::new(writes, Result::unwrap));
        }
        commit(&store, Vec::new()).unwrap();
        while model.step() {}
        for (from, to, bytes) in [(0, 40, usize::MAX), (5, 30, 10_000), (9, 40, 0), (30, 5, 1)] {
            assert_eq!(store.read(&[from], &[to], bytes), model.read(&[from], &[to], bytes));
        }
    }
}

#[test]
fn after_a_failed_preparation_nothing_more_is_stored() {
    let directory = tempfile::tempdir().unwrap();
    let store = DiskStore::open(directory.path(), false).unwrap();
    commit(&store, vec![put("a", "kept")]).unwrap();
    let mut failing = Commit::new(vec![put("b", "lost")], drop);
    failing.prepare = Box::new(|| Err(Error::new("no sync")));
    store.commit(failing);
    assert_eq!(commit(&store, vec![put("c", "lost")]), Err(Error::new("no sync")));
    assert_eq!(values(&store).unwrap(), ["kept"]);
}

#[test]
fn a_second_writer_is_refused_while_a_reader_sees_the_latest_commit() {
    let directory = tempfile::tempdir().unwrap();
    assert!(Snapshot::open(directory.path()).unwrap().is_none());
    let store = DiskStore::open(directory.path(), false).unwrap();
    commit(&store, vec![put("a", "one")]).unwrap();
    for afresh in [false, true] {
        let error = DiskStore::open(directory.path(), afresh).err().unwrap();
        assert!(error.cause().contains("in use by another process"), "{error}");
    }
    let snapshot = Snapshot::open(directory.path()).unwrap().unwrap();
    commit(&store, vec![put("b", "two")]).unwrap();
    assert_eq!(values(&snapshot).unwrap(), ["one", "two"]);
    store.close();
    assert!(commit(&store, Vec::new()).is_err());
    assert_eq!(values(&DiskStore::open(directory.path(), false).unwrap()).unwrap().len(), 2);
}

#[test]
fn a_store_that_was_never_closed_is_read_without_a_change() {
    let (directory, crashed) = (filled(), tempfile::tempdir().unwrap());
    let store = DiskStore::open(directory.path(), false).unwrap();
    commit(&store, vec![put("last", "word")]).unwrap();
    let bytes = fs::read(directory.path().join(FILE)).unwrap();
    fs::write(crashed.path().join(FILE), &bytes).unwrap();
    assert_eq!(values(&Snapshot::open(crashed.path()).unwrap().unwrap()), values(&store));
    assert!(fs::read(crashed.path().join(FILE)).unwrap() == bytes);
    assert_eq!(values(&DiskStore::open(crashed.path(), false).unwrap()), values(&store));
}

#[test]
fn a_damaged_store_is_refused_and_can_be_discarded() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(6000),
        |bytes| bytes[..9].fill(b'x'),
        |bytes| bytes[4096..].fill(0xa5),
        |bytes| {
            let at = bytes.windows(11).position(|text| text == b"reading 250").unwrap();
            bytes[at + 9] ^= 1;
        },
    ];
    for damage in damages {
        let directory = filled();
        let mut bytes = fs::read(directory.path().join(FILE)).unwrap();
        damage(&mut bytes);
        fs::write(directory.path().join(FILE), bytes).unwrap();
        let error = refusal(directory.path());
        assert!(error.contains("is damaged"), "{error}");
        assert_eq!(values(&DiskStore::open(directory.path(), true).unwrap()), Ok(Vec::new()));
    }
}

#[test]
fn damage_that_opening_does_not_find_is_found_when_it_is_read() {
    let directory = filled();
    // Through redb, so that its own checksums hold.
    let database = redb::Database::open(directory.path().join(FILE)).unwrap();
    let transaction = database.begin_write().unwrap();
    let (key, value): (&[u8], &[u8]) = (b"250", b"another reading");
    transaction.open_table(ENTRIES).unwrap().insert(key, value).unwrap();
    transaction.commit().unwrap();
    drop(database);
    let store = DiskStore::open(directory.path(), false).unwrap();
    assert!(values(&store).unwrap_err().cause().contains("does not match its checksum"));
}

#[test]
fn a_newer_format_is_refused() {
    let directory = filled();
    let database = redb::Database::open(directory.path().join(FILE)).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(ABOUT).unwrap().insert("format", FORMAT + 1).unwrap();
    transaction.commit().unwrap();
    drop(database);
    let error = refusal(directory.path());
    assert!(error.contains(&format!("is in format {}, and this", FORMAT + 1)), "{error}");
}
