//! One file being recorded, which the sinks of a flow share.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use mcap::records::MessageHeader;
use mcap::{McapError, McapResult, WriteOptions};
use rhea_core::{Error, Result};

use super::Compression;
use super::scan::{Found, Scan};
use crate::disk::sync_name;
use crate::lock;
use crate::msgs::{Channel, Packet};

/// How often the open chunk is closed, which bounds what a crash loses.
const CHUNK_TIME: Duration = Duration::from_millis(500);

/// What rosbag2 needs in order to play a topic as latched.
const LATCHED_QOS: &str = "- history: 1\n  depth: 1\n  reliability: 1\n  durability: 1\n  \
    deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness: 0\n  \
    liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions: false";

#[derive(Default)]
pub(super) struct Recordings(Mutex<HashMap<PathBuf, Arc<Recording>>>);

impl Recordings {
    /// The file is made if it is absent, but not emptied until there is something to write.
    pub(super) fn join(
        &self,
        path: &Path,
        compression: Compression,
        former: Former,
    ) -> Result<Arc<Recording>> {
        let explained = |error: std::io::Error| explain(path, error.into());
        let open = |path: &Path| {
            File::options().write(true).create(true).truncate(false).open(path).map_err(explained)
        };
        let (mut all, mut file) = (lock(&self.0), open(path)?);
        let real_path = path.canonicalize()?;
        let mut keeps = former == Former::Kept;
        if let Some(recording) = all.get(&real_path) {
            let mut state = recording.lock();
            if state.file.is_some() || state.writer.is_some() {
                state.sinks += 1;
                return Ok(recording.clone());
            }
            // A short stream can finish the file before a sink on another thread has started.
            keeps = true;
        }
        let has_content = file.metadata().is_ok_and(|about| about.is_file() && about.len() > 0);
        let draft = (keeps && has_content).then(|| real_path.with_added_extension("new"));
        if let Some(draft) = &draft {
            file = open(draft)?;
        } else if has_content && former == Former::SetAside {
            std::fs::rename(&real_path, real_path.with_added_extension("old"))
                .map_err(explained)?;
            file = open(&real_path)?;
        }
        let handle = file.try_clone()?;
        let state = Mutex::new(State { file: Some(file), sinks: 1, ..State::default() });
        let recording = Arc::new(Recording { path: path.into(), handle, compression, state });
        // A finished file cannot be added to, so it is copied, and replaced only by the whole copy.
        if let Some(draft) = draft {
            let mut earlier = Scan::open(path)?;
            while let Found::Packet(packet) = earlier.next(|_| true)? {
                recording.write(&packet)?;
            }
            let mut channels = earlier.channels.into_values().map(Some).chain([None]);
            channels.try_for_each(|channel| recording.declare(channel))?;
            recording.sync()?;
            std::fs::rename(draft, &real_path).map_err(explained)?;
        }
        if former != Former::Replaced {
            sync_name(&real_path);
        }
        all.insert(real_path, recording.clone());
        Ok(recording)
    }
}

/// What becomes of the messages that the file has when a flow first opens it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Former {
    Replaced,
    /// A durable sink that starts afresh cannot know that they are no other's.
    SetAside,
    Kept,
}

pub(super) struct Recording {
    path: PathBuf,
    /// To sync the file by.
    handle: File,
    compression: Compression,
    state: Mutex<State>,
}

type Writer = mcap::Writer<BufWriter<File>>;

#[derive(Default)]
struct State {
    /// Until the first write.
    file: Option<File>,
    writer: Option<Writer>,
    /// Each channel's id, and how many messages it has.
    channels: HashMap<Arc<Channel>, (u16, u32)>,
    messages: u64,
    sinks: usize,
    failure: Option<Error>,
}

impl Recording {
    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Runs `work` unless something has failed before, on whichever thread.
    fn attempt(&self, work: impl FnOnce(&mut State) -> McapResult<()>) -> Result<()> {
        let mut state = self.lock();
        if state.failure.is_none() {
            state.failure = work(&mut state).err().map(|error| explain(&self.path, error));
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    fn begin(self: &Arc<Self>, state: &mut State, encoding: &str) -> McapResult<()> {
        let Some(file) = state.file.take() else { return Ok(()) };
        if file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        let options = WriteOptions::new()
            .profile(match encoding {
                "cdr" => "ros2",
                "ros1" => "ros1",
                _ => "",
            })
            .compression(match self.compression {
                Compression::Zstd => Some(mcap::Compression::Zstd),
                Compression::Lz4 => Some(mcap::Compression::Lz4),
                Compression::None => None,
            })
            .compression_threads(0)
            // A chunk then reaches the file whole, with its length set.
            .disable_seeking(true);
        state.writer = Some(options.create(BufWriter::new(file))?);
        let recording = Arc::downgrade(self);
        std::thread::Builder::new().name("rhea-mcap".into()).spawn(|| close_chunks(recording))?;
        Ok(())
    }

    pub(super) fn write(self: &Arc<Self>, packet: &Packet) -> Result<()> {
        self.attempt(|state| {
            self.begin(state, &packet.channel.encoding)?;
            let (channel_id, sequence) = state.next_on(&packet.channel)?;
            state.messages += 1;
            let log_time = packet.time.as_nanos().try_into().unwrap_or(0);
            let header = MessageHeader { channel_id, sequence, log_time, publish_time: log_time };
            state.writer()?.write_to_known_channel(&header, &packet.data)
        })
    }

    /// Lists a channel, which may have no messages.
    pub(super) fn declare(self: &Arc<Self>, channel: Option<Arc<Channel>>) -> Result<()> {
        self.attempt(|state| {
            self.begin(state, channel.as_ref().map_or("", |channel| &channel.encoding))?;
            let mut new =
                channel.filter(|channel| !state.channels.contains_key(channel)).into_iter();
            new.try_for_each(|channel| state.next_on(&channel).map(drop))
        })
    }

    /// How many messages it has, of all its sinks.
    pub(super) fn messages(&self) -> u64 {
        self.lock().messages
    }

    /// Makes those messages survive a power cut.
    pub(super) fn sync(&self) -> Result<()> {
        self.attempt(|state| state.writer.as_mut().map_or(Ok(()), Writer::flush))?;
        match self.handle.metadata()?.is_file() {
            true => self.handle.sync_data().map_err(|error| explain(&self.path, error.into())),
            false => Ok(()),
        }
    }

    /// The last sink to leave finishes the file.
    pub(super) fn leave(&self) -> Result<()> {
        self.attempt(|state| {
            state.sinks -= 1;
            let Some(mut writer) = state.writer.take_if(|_| state.sinks == 0) else {
                return Ok(());
            };
            writer.finish()?;
            writer.into_inner().into_inner().map_err(|error| error.into_error())?;
            Ok(())
        })
    }
}

impl State {
    fn writer(&mut self) -> McapResult<&mut Writer> {
        self.writer.as_mut().ok_or(McapError::AttemptedWriteAfterFailure)
    }

    /// The channel's id, and the sequence number of its next message.
    fn next_on(&mut self, channel: &Arc<Channel>) -> McapResult<(u16, u32)> {
        if let Some((id, count)) = self.channels.get_mut(channel) {
            *count = count.wrapping_add(1);
            return Ok((*id, *count));
        }
        let Channel { topic, encoding, type_name, definition_encoding, definition, .. } =
            &**channel;
        let writer = self.writer()?;
        let schema = match type_name.as_str() {
            "" => 0,
            name => writer.add_schema(name, definition_encoding, definition)?,
        };
        let note = match (encoding.as_str(), channel.latched) {
            ("cdr", true) => Some(("offered_qos_profiles", LATCHED_QOS)),
            ("cdr", false) => Some(("offered_qos_profiles", "")),
            (_, latched) => latched.then_some(("latching", "true")),
        };
        let notes: BTreeMap<_, _> = note.iter().map(|&(k, v)| (k.into(), v.into())).collect();
        let id = writer.add_channel(schema, topic, encoding, &notes)?;
        self.channels.insert(channel.clone(), (id, 0));
        Ok((id, 0))
    }
}

/// On a thread, since a sink is not called while its stream is quiet.
fn close_chunks(recording: Weak<Recording>) {
    loop {
        std::thread::sleep(CHUNK_TIME);
        let Some(recording) = recording.upgrade() else { return };
        let flushed =
            recording.attempt(|state| state.writer.as_mut().map_or(Ok(()), Writer::flush));
        if flushed.is_err() || recording.lock().writer.is_none() {
            return;
        }
    }
}

fn explain(path: &Path, error: McapError) -> Error {
    let cause = match error {
        McapError::Io(error) => error.to_string(),
        error => error.to_string(),
    };
    Error::new(format!("cannot write `{}`: {cause}", path.display()))
        .help("name a file that this user may write, in a directory that exists and has room")
}
