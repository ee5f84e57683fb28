//! Keeps a database's reservation in a file, for the time between `DROP EXTENSION` and the next
//! `CREATE EXTENSION`. The server may be restarted meanwhile, so memory would not do.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use engine::base::diagnostic::{Diagnostic, SqlState};
use engine::base::time::UnixMs;
use engine::generator::reservation::record::Record;

use crate::sys::server;

/// Holds a file for each database, named by its OID. The path is relative to the data directory.
const FOLDER: &str = "snowflake_id.dropped";

fn path() -> PathBuf {
    Path::new(FOLDER).join(server::database().to_string())
}

/// Gives the default record if there is no file, or a crash has left the file empty.
pub fn read() -> Result<Record, FileError> {
    let bytes = match fs::read(path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let ([until, stamp], []) = bytes.as_chunks() else { return Ok(Record::default()) };
    Ok(Record { until: UnixMs(i64::from_le_bytes(*until)), stamp: i64::from_le_bytes(*stamp) })
}

/// Call this with the reservation locked, so that an older record never overwrites a newer one. Then unlock
/// the reservation, and pass the file to [`sync`].
pub fn write(record: Record) -> Result<File, FileError> {
    fs::create_dir_all(FOLDER)?;
    // Overwrite in place: sixteen bytes lie in one sector, so a crash leaves the old or the new.
    let mut file = File::options().write(true).create(true).truncate(false).open(path())?;
    file.write_all(&[record.until.0, record.stamp].map(i64::to_le_bytes).concat())?;
    Ok(file)
}

/// Flushes `file` to disk, and removes the files of databases that no longer exist.
pub fn sync(file: File) -> Result<(), FileError> {
    if server::syncs_files() {
        [file, File::open(FOLDER)?, File::open(".")?].iter().try_for_each(File::sync_all)?;
    }
    for entry in fs::read_dir(FOLDER)?.flatten() {
        let database = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if database.is_some_and(|oid| !server::has_database(oid)) {
            // Ignore the error, as another connection may be removing the file too.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// Removes the file. Failure is harmless: the next `CREATE EXTENSION` only reserves further than it needs to.
pub fn forget() {
    let _ = fs::remove_file(path());
}

#[derive(Debug, thiserror::Error)]
#[error("snowflake_id: could not read or write the reservation in \"{FOLDER}\": {0}")]
pub struct FileError(#[from] io::Error);

impl Diagnostic for FileError {
    fn sql_state(&self) -> SqlState {
        SqlState::NotReady
    }

    fn detail(&self) -> String {
        "If the extension is dropped and created again while the clock is behind, IDs can repeat."
            .into()
    }

    fn hint(&self) -> String {
        "Check the disk of the data directory, and the owner of that folder.".into()
    }
}
