//! Walks the records of a file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use mcap::records::{Record, op};
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};
use mcap::sans_io::{SummaryReadEvent, SummaryReader, SummaryReaderOptions};
use mcap::{McapError, McapResult};
use rhea_core::{Error, Result, Timestamp};

use crate::msgs::{Channel, MAX_MESSAGE, Packet};

/// The largest record or chunk that is read.
const MAX_RECORD: usize = 2 * MAX_MESSAGE;

pub(super) enum Found {
    Packet(Packet),
    /// A message of another topic, with its time.
    Skipped(Timestamp),
    End,
}

pub(super) struct Scan {
    path: PathBuf,
    file: BufReader<File>,
    reader: LinearReader,
    /// Each as a channel with no topic yet.
    schemas: BTreeMap<u16, Channel>,
    pub channels: BTreeMap<u16, Arc<Channel>>,
    pub counts: BTreeMap<u16, u64>,
}

impl Scan {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let options = LinearReaderOptions::default()
            .with_prevalidate_chunk_crcs(true)
            .with_record_length_limit(MAX_RECORD);
        let file = File::open(path).map_err(|error| {
            Error::new(format!("cannot read `{}`: {error}", path.display()))
                .help("name a recording that this user may read")
        })?;
        Ok(Self {
            path: path.into(),
            file: BufReader::with_capacity(1 << 16, file),
            reader: LinearReader::new_with_options(options),
            schemas: BTreeMap::new(),
            channels: BTreeMap::new(),
            counts: BTreeMap::new(),
        })
    }

    /// The next message. Only those of a `wanted` channel are copied.
    pub(super) fn next(&mut self, wanted: impl Fn(&Channel) -> bool) -> Result<Found> {
        let fault = match self.advance(wanted) {
            Ok(found) => return Ok(found),
            Err(fault) => fault,
        };
        let (path, count) = (self.path.display(), self.counts.values().sum::<u64>());
        let has_more = self.file.get_ref().metadata()?.len() > 8;
        let mut magic = [0; 8];
        let mut magic_at = |at| {
            self.file.seek(at).and_then(|_| self.file.read_exact(&mut magic)).ok().map(|()| magic)
        };
        match magic_at(SeekFrom::Start(0)) {
            Some(magic) if magic == mcap::MAGIC => {}
            Some([0x89, b'M', b'C', b'A', b'P', version @ b'1'..=b'9', ..]) => {
                let version = char::from(version);
                return Err(Error::new(format!(
                    "`{path}` is in version {version} of MCAP, and this Rhea reads version 0"
                ))
                .help("read it with a newer Rhea"));
            }
            _ => {
                return Err(Error::new(format!("`{path}` is not an MCAP recording"))
                    .help("`mcap convert` makes one of a .bag or .db3 file"));
            }
        }
        // A writer that died may also have left a chunk's length unset, or zeros for its bytes.
        if magic_at(SeekFrom::End(-8)).is_none_or(|magic| magic != mcap::MAGIC) || !has_more {
            tracing::warn!("`{path}` is cut short after {count} messages ({fault})");
            return Ok(Found::End);
        }
        Err(Error::new(format!("`{path}` is damaged after {count} messages: {fault}"))
            .help("`mcap recover` saves what is left of it"))
    }

    fn advance(&mut self, wanted: impl Fn(&Channel) -> bool) -> McapResult<Found> {
        while let Some(event) = self.reader.next_event() {
            let record = match event? {
                LinearReadEvent::ReadRequest(length) => {
                    // In pieces, so that a false length takes no more memory than the file has.
                    let read = self.file.read(self.reader.insert(length.min(1 << 20)))?;
                    self.reader.notify_read(read);
                    continue;
                }
                LinearReadEvent::Record {
                    opcode: opcode @ (op::SCHEMA | op::CHANNEL | op::MESSAGE),
                    data,
                } => mcap::parse_record(opcode, data)?,
                LinearReadEvent::Record { .. } => continue,
            };
            match record {
                Record::Schema { header, data } => {
                    self.schemas.insert(header.id, typed(&header.name, &header.encoding, &data));
                }
                Record::Channel(record) => {
                    let schema = self.schemas.get(&record.schema_id).cloned().unwrap_or_default();
                    let channel =
                        named(schema, &record.topic, &record.message_encoding, &record.metadata);
                    self.channels.entry(record.id).or_insert_with(|| Arc::new(channel));
                }
                Record::Message { header, data } => {
                    let unknown = || McapError::UnknownChannel(header.sequence, header.channel_id);
                    let channel = self.channels.get(&header.channel_id).ok_or_else(unknown)?;
                    *self.counts.entry(header.channel_id).or_default() += 1;
                    let time =
                        Timestamp::from_nanos(header.log_time.try_into().unwrap_or(i64::MAX));
                    if !wanted(channel) {
                        return Ok(Found::Skipped(time));
                    }
                    return Ok(Found::Packet(Packet::new(
                        channel.clone(),
                        time,
                        data.into_owned(),
                    )));
                }
                _ => {}
            }
        }
        Ok(Found::End)
    }

    /// The file's closing summary, if it has one.
    fn summary(&mut self) -> McapResult<Option<mcap::Summary>> {
        let options = SummaryReaderOptions::default()
            .with_file_size(self.file.get_ref().metadata()?.len())
            .with_record_length_limit(MAX_RECORD);
        let mut reader = SummaryReader::new_with_options(options);
        while let Some(event) = reader.next_event() {
            match event? {
                SummaryReadEvent::ReadRequest(length) => {
                    let read = self.file.read(reader.insert(length))?;
                    reader.notify_read(read);
                }
                SummaryReadEvent::SeekRequest(to) => reader.notify_seeked(self.file.seek(to)?),
            }
        }
        Ok(reader.finish())
    }
}

fn typed(name: &str, encoding: &str, definition: &[u8]) -> Channel {
    Channel {
        type_name: name.into(),
        definition_encoding: encoding.into(),
        definition: Bytes::copy_from_slice(definition),
        ..Channel::default()
    }
}

fn named(typed: Channel, topic: &str, encoding: &str, notes: &BTreeMap<String, String>) -> Channel {
    let durable = ["durability: 1\n", "durability: transient_local"];
    let latched = notes.get("latching").is_some_and(|value| value == "1" || value == "true")
        || notes
            .get("offered_qos_profiles")
            .is_some_and(|qos| durable.iter().any(|d| qos.contains(d)));
    Channel { topic: topic.into(), encoding: encoding.into(), latched, ..typed }
}

/// The channels of a recording in order of topic, each with its number of messages.
///
/// # Errors
/// If the file cannot be read, or is no recording.
#[doc(hidden)]
pub fn channels(path: impl AsRef<Path>) -> Result<Vec<(Channel, u64)>> {
    let mut found = Vec::new();
    if let Ok(Some(mcap::Summary { stats: Some(stats), channels, .. })) =
        Scan::open(path.as_ref())?.summary()
        && !channels.is_empty()
        && !stats.channel_message_counts.is_empty()
    {
        for (id, channel) in channels.iter().collect::<BTreeMap<_, _>>() {
            let schema = channel.schema.as_ref().map(|s| typed(&s.name, &s.encoding, &s.data));
            let mcap::Channel { topic, message_encoding, metadata, .. } = &**channel;
            let count = stats.channel_message_counts.get(id).copied().unwrap_or(0);
            found.push((
                named(schema.unwrap_or_default(), topic, message_encoding, metadata),
                count,
            ));
        }
    } else {
        let mut scan = Scan::open(path.as_ref())?;
        while !matches!(scan.next(|_| false)?, Found::End) {}
        let count = |id| scan.counts.get(id).copied().unwrap_or(0);
        found.extend(scan.channels.iter().map(|(id, channel)| ((**channel).clone(), count(id))));
    }
    found.sort_by(|a, b| a.0.topic.cmp(&b.0.topic));
    Ok(found)
}
