//! The tables of the file, and how entries are read and written.

use bytes::Bytes;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use rhea_core::durable::manifest::checksum;
use rhea_core::durable::{Entry, Write};

use super::fault::Fault;

/// The version of all that is stored: these tables, the keys, and the records under them.
pub(super) const FORMAT: u32 = 1;

/// Its one entry is `format`. Every version keeps it as it is.
pub(super) const ABOUT: TableDefinition<&str, u32> = TableDefinition::new("about");
/// Each value is followed by its checksum, since redb checks its own only when it repairs.
pub(super) const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");

pub(super) fn initialise(database: &Database) -> Result<(), Fault> {
    let transaction = database.begin_write()?;
    transaction.open_table(ABOUT)?.insert("format", FORMAT)?;
    transaction.open_table(ENTRIES)?;
    Ok(transaction.commit()?)
}

pub(super) fn check_format(database: &dyn ReadableDatabase) -> Result<(), Fault> {
    match database.begin_read()?.open_table(ABOUT)?.get("format")?.map(|format| format.value()) {
        Some(FORMAT) => Ok(()),
        Some(newer) if newer > FORMAT => Err(Fault::Newer(newer)),
        _ => Err(Fault::Damaged("it does not say its format".into())),
    }
}

pub(super) fn write(database: &Database, writes: Vec<Write>) -> Result<(), Fault> {
    let mut transaction = database.begin_write()?;
    // Or the start after a crash would read all of a backlog of days.
    transaction.set_quick_repair(true);
    let (mut table, mut sealed) = (transaction.open_table(ENTRIES)?, Vec::new());
    for write in writes {
        match write {
            Write::Put(key, value) => {
                sealed.clear();
                sealed.extend_from_slice(&value);
                sealed.extend(checksum(&key, &value));
                table.insert(&key[..], &sealed[..])?;
            }
            Write::Delete(key) => drop(table.remove(&key[..])?),
            Write::DeleteRange(from, to) if from < to => {
                table.retain_in(&from[..]..&to[..], |_, _| false)?;
            }
            Write::DeleteRange(..) => {}
        }
    }
    drop(table);
    Ok(transaction.commit()?)
}

pub(super) fn read(
    database: &dyn ReadableDatabase,
    from: &[u8],
    to: &[u8],
    max_bytes: usize,
) -> Result<Vec<Entry>, Fault> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    let table = database.begin_read()?.open_table(ENTRIES)?;
    for entry in table.range(from..to.max(from))? {
        let (key, sealed) = entry?;
        let (key, sealed) = (key.value(), sealed.value());
        let intact = sealed.split_last_chunk().filter(|(value, sum)| checksum(key, value) == **sum);
        let (value, _) =
            intact.ok_or_else(|| Fault::Damaged("an entry does not match its checksum".into()))?;
        entries.push((key.to_vec(), Bytes::copy_from_slice(value)));
        bytes += key.len() + value.len();
        if bytes >= max_bytes {
            break;
        }
    }
    Ok(entries)
}
