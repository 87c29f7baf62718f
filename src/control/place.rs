//! Where the sockets of this user's flows are.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustix::process::{Pid, geteuid, test_kill_process};

/// The sockets of the processes that one user runs with one configuration.
#[derive(Debug)]
pub struct Sockets {
    directory: PathBuf,
    prefix: String,
}

impl Sockets {
    /// Those of the file `config`, which need not exist.
    pub fn of(config: &Path) -> io::Result<Self> {
        // Not under XDG_RUNTIME_DIR or TMPDIR, which differ between a service and a login.
        Self::under(Path::new("/tmp"), config)
    }

    fn under(parent: &Path, config: &Path) -> io::Result<Self> {
        let directory = parent.join(format!("rhea-{}", geteuid().as_raw()));
        let made = DirBuilder::new().mode(0o700).create(&directory);
        let found = directory.symlink_metadata().map_err(|cause| made.err().unwrap_or(cause))?;
        if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o077 != 0 {
            let directory = directory.display();
            return Err(io::Error::other(format!("{directory} is not a private directory")));
        }
        let config = config.canonicalize().or_else(|_| std::path::absolute(config))?;
        let key = xxhash_rust::xxh3::xxh3_64(config.as_os_str().as_encoded_bytes());
        Ok(Self { directory, prefix: format!("{key:016x}-") })
    }

    /// A path that no other live process uses.
    pub fn fresh(&self) -> PathBuf {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (prefix, pid) = (&self.prefix, std::process::id());
        self.directory.join(format!("{prefix}{pid}-{}", COUNT.fetch_add(1, Relaxed)))
    }

    /// Those that exist. A killed process leaves its own behind.
    pub fn list(&self) -> Vec<PathBuf> {
        let own = self.names().filter(|name| name.starts_with(&self.prefix));
        own.map(|name| self.directory.join(name)).collect()
    }

    /// Removes what killed processes have left, whatever their configuration.
    pub fn sweep(&self) {
        for name in self.names() {
            let pid = name.split('-').nth(1).and_then(|pid| Pid::from_raw(pid.parse().ok()?));
            let path = self.directory.join(name);
            if pid.is_some_and(|pid| test_kill_process(pid).is_err()) && is_abandoned(&path) {
                let _ = std::fs::remove_file(path);
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let entries = self.directory.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }
}

/// Whether `path` is a socket at which nothing listens.
pub(super) fn is_abandoned(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket())
        && UnixStream::connect(path).is_err_and(|it| it.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_directory_that_others_can_enter_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let sockets = Sockets::under(parent.path(), Path::new("a.toml")).unwrap();
        std::fs::set_permissions(&sockets.directory, PermissionsExt::from_mode(0o755)).unwrap();
        let refusal = Sockets::under(parent.path(), Path::new("a.toml")).unwrap_err();
        assert!(refusal.to_string().ends_with("is not a private directory"), "{refusal}");
    }

    #[test]
    fn each_configuration_sees_only_its_own() {
        let parent = tempfile::tempdir().unwrap();
        let [a, same, b] = ["a.toml", "./a.toml", "b.toml"]
            .map(|config| Sockets::under(parent.path(), Path::new(config)).unwrap());
        let path = a.fresh();
        let _listener = UnixListener::bind(&path).unwrap();
        b.sweep();
        assert_eq!((same.list(), b.list()), (vec![path], vec![]));
    }
}
