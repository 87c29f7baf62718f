//! Turns bytes in any encoding into UTF-8 text whose lines end in `\n`.

use std::io::{ErrorKind, Read};
use std::str::FromStr;

use encoding_rs::{Decoder, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use rhea_core::Error;

use super::fault::Fault;

const CHUNK: usize = 64 << 10;

/// A text encoding, parsed from a label such as `windows-1251`, `shift_jis` or `gbk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(label: &str) -> Result<Self, Error> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(
            || {
                Error::new(format!("`{label}` is no encoding"))
                    .help("give a label such as windows-1251, iso-8859-2, shift_jis or gbk")
            },
        )
    }
}

enum Mode {
    /// Nothing is read yet. Holds the encoding that the user named.
    Start(Option<Encoding>),
    /// UTF-8, where a byte that cannot be UTF-8 is Windows-1252. Deciding byte by byte needs no
    /// second pass over a file whose first accent comes late.
    Utf8,
    Other(Decoder),
}

pub(super) struct Decoded {
    bytes: Box<dyn Read + Send>,
    mode: Mode,
    raw: Box<[u8]>,
    /// How many bytes at the front of `raw` wait for the rest of their character.
    held: usize,
    after_cr: bool,
    met_windows_1252: bool,
}

impl Decoded {
    pub(super) fn new(bytes: Box<dyn Read + Send>, encoding: Option<Encoding>) -> Self {
        let (mode, raw) = (Mode::Start(encoding), vec![0; CHUNK].into());
        Self { bytes, mode, raw, held: 0, after_cr: false, met_windows_1252: false }
    }

    /// Whether some bytes were not UTF-8, so that their encoding was assumed.
    pub(super) fn met_windows_1252(&self) -> bool {
        self.met_windows_1252
    }

    /// Appends what one read gives. Returns false at the end of the input.
    pub(super) fn append_to(&mut self, text: &mut String) -> Result<bool, Fault> {
        let read = loop {
            match self.bytes.read(&mut self.raw[self.held..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        let (filled, last) = (self.held + read, read == 0);
        let mut bytes = &self.raw[..filled];
        if let Mode::Start(named) = self.mode {
            if filled < 4 && !last && !bytes.ends_with(b"\n") {
                self.held = filled;
                return Ok(true);
            }
            let (encoding, mark) = detect(bytes, named)?;
            bytes = &bytes[mark..];
            self.mode = match encoding {
                encoding if encoding == UTF_8 => Mode::Utf8,
                encoding => Mode::Other(encoding.new_decoder_without_bom_handling()),
            };
        }
        self.held = 0;
        let mut append = |part: &str| append_lines(part, text, &mut self.after_cr);
        if let Mode::Other(decoder) = &mut self.mode {
            let room = decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk is small");
            let mut decoded = String::with_capacity(room);
            let _ = decoder.decode_to_string(bytes, &mut decoded, last);
            append(&decoded);
        } else if let Ok(valid) = str::from_utf8(bytes) {
            append(valid);
        } else {
            let mut chunks = bytes.utf8_chunks().peekable();
            while let Some(chunk) = chunks.next() {
                append(chunk.valid());
                if chunks.peek().is_none() && !last {
                    self.held = chunk.invalid().len();
                } else if !chunk.invalid().is_empty() {
                    self.met_windows_1252 = true;
                    append(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
                }
            }
            self.raw.copy_within(filled - self.held..filled, 0);
        }
        Ok(!last)
    }
}

/// The encoding that the first bytes show, and the length of its byte-order mark.
fn detect(
    start: &[u8],
    named: Option<Encoding>,
) -> Result<(&'static encoding_rs::Encoding, usize), Fault> {
    match start {
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            Err(Fault::fatal("it is a workbook or an archive, not text", "save the table as CSV"))
        }
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Err(Fault::fatal("it is UTF-32 text", "save it as UTF-8"))
        }
        _ => Ok(encoding_rs::Encoding::for_bom(start).unwrap_or(match (named, start) {
            (Some(named), _) => (named.0, 0),
            (_, [1..=255, 0, 1..=255, 0, ..]) => (UTF_16LE, 0),
            (_, [0, 1..=255, 0, 1..=255, ..]) => (UTF_16BE, 0),
            _ => (UTF_8, 0),
        })),
    }
}

/// Appends `part` with CRLF and lone CR as `\n`, also where a CRLF straddles two parts.
fn append_lines(mut part: &str, text: &mut String, after_cr: &mut bool) {
    while !part.is_empty() {
        if std::mem::take(after_cr) {
            part = part.strip_prefix('\n').unwrap_or(part);
        }
        let Some(cr) = memchr::memchr(b'\r', part.as_bytes()) else {
            return text.push_str(part);
        };
        text.push_str(&part[..cr]);
        text.push('\n');
        (part, *after_cr) = (&part[cr + 1..], true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives at most so many bytes a read.
    struct Trickle(std::io::Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(&mut buffer[..self.1])
        }
    }

    #[test]
    fn text_does_not_depend_on_where_reads_end() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(bytes).collect()
        };
        let cases = [
            ("\u{feff}a,é\r\n\r\n🔧\r€".into(), "a,é\n\n🔧\n€"),
            (b"a,\xe9\r\n\xb0C \x80\xe9".to_vec(), "a,é\n°C €é"),
            (utf16("\u{feff}a,é\r\n🔧", u16::to_le_bytes), "a,é\n🔧"),
            (utf16("\u{feff}a,é\r\n🔧", u16::to_be_bytes), "a,é\n🔧"),
            (utf16("a,é\r\n", u16::to_le_bytes), "a,é\n"),
        ];
        for (bytes, expected) in cases {
            for step in 1..=bytes.len() {
                let trickle = Trickle(std::io::Cursor::new(bytes.clone()), step);
                let (mut decoded, mut text) =
                    (Decoded::new(Box::new(trickle), None), String::new());
                while decoded.append_to(&mut text).unwrap() {}
                assert_eq!(text, expected, "{step} bytes a read");
            }
        }
    }
}
