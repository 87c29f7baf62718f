//! Writing files whole or not at all, and keys so that nobody else can ever read them.

use std::io::{self, Write};
use std::path::Path;

use crate::error::Error;

/// Who may read a file.
#[derive(Clone, Copy)]
pub(super) enum Readers {
    Owner = 0o600,
    Everyone = 0o644,
}

/// What to do about a file that is there already.
#[derive(Clone, Copy)]
pub(super) enum Existing {
    Replace,
    Refuse,
}

pub(super) fn write(
    path: &Path,
    text: &str,
    readers: Readers,
    existing: Existing,
) -> Result<(), Error> {
    let attempt = || -> io::Result<()> {
        let directory = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(directory)?;
        // It starts out private.
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        #[cfg(unix)]
        file.as_file()
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(readers as u32))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        match existing {
            Existing::Replace => file.persist(path)?,
            Existing::Refuse => file.persist_noclobber(path)?,
        };
        Ok(())
    };
    attempt().map_err(|error| {
        Error::failed(
            format!("cannot write {}: {error}", path.display()),
            "check the directory's permissions and free space, or choose another with --dir",
        )
    })
}

/// Writes a file that holds no secret, unless it exists: its owner may have edited it.
pub(super) fn write_once(path: &Path, text: &str) -> Result<(), Error> {
    if path.exists() { Ok(()) } else { write(path, text, Readers::Everyone, Existing::Refuse) }
}
