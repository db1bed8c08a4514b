//! A small file beside the database that says how far the database has come, so that an older one is noticed.
//!
//! It is written after the fact and never synced, so it may lag. A part that is missing or torn says nothing.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

pub(crate) const NAME: &str = "sluicegate.mark";
/// Keeps a run of zeros from passing for a slot.
const SEAL: u64 = 0x736c_7569_6365_6761;

/// A count of commits. It is kept in the database's header, which has 32 bits for it, so it wraps.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Count(pub i32);

impl Count {
    pub fn of(db: &rusqlite::Connection) -> rusqlite::Result<Self> {
        let mut query = db.prepare_cached("PRAGMA application_id")?;
        query.query_row([], |row| row.get(0)).map(Self)
    }

    pub fn plus(self, commits: i32) -> Self {
        Self(self.0.wrapping_add(commits))
    }

    pub fn keep_in(self, db: &rusqlite::Connection) -> rusqlite::Result<()> {
        db.pragma_update(None, "application_id", self.0)
    }

    pub fn is_behind(self, other: Option<Self>) -> bool {
        other.is_some_and(|other| self.0.wrapping_sub(other.0) < 0)
    }
}

/// The database file by itself, without its write-ahead log.
#[derive(Clone, Copy)]
pub(super) struct FileState {
    pub length: u64,
    /// Changes whenever the file does.
    pub stamp: u64,
    pub count: Count,
}

#[derive(Default)]
pub(super) struct Marked {
    /// Tells one state from another.
    pub id: Option<u64>,
    pub file: Option<FileState>,
    /// The latest commit that was synced to disk.
    pub synced: Option<Count>,
    pub latest: Option<Count>,
}

/// `None` if the file cannot be had, as on a full disk, where the state must still be readable.
pub(super) struct Mark(Option<File>);

impl Mark {
    pub fn open(folder: &Path) -> Self {
        let mut options = super::private();
        let options = options.read(true).write(true).create(true);
        Self(options.open(folder.join(NAME)).ok())
    }

    pub fn read(&mut self) -> Marked {
        let mut slots = [[[0; 8]; 4]; 4];
        if let Some(file) = &mut self.0 {
            let bytes = slots.as_flattened_mut().as_flattened_mut();
            file.rewind().and_then(|()| file.read(bytes)).ok();
        }
        let [id, file, synced, latest] = slots.map(|slot| {
            let [a, b, c, seal] = slot.map(u64::from_le_bytes);
            (seal_of([a, b, c]) == seal).then_some([a, b, c])
        });
        Marked {
            id: id.map(|[id, ..]| id),
            file: file.map(|[count, length, stamp]| FileState {
                length,
                stamp,
                count: Count(count as i32),
            }),
            synced: synced.map(|[count, ..]| Count(count as i32)),
            latest: latest.map(|[count, ..]| Count(count as i32)),
        }
    }

    pub fn file(&self) -> Option<std::fs::Metadata> {
        self.0.as_ref()?.metadata().ok()
    }

    pub fn set_id(&mut self, id: u64) {
        self.write(0, &[[id, 0, 0]]);
    }

    pub fn set_file(&mut self, file: FileState) {
        self.write(1, &[[file.count.0 as u64, file.length, file.stamp]]);
    }

    pub fn set_commit(&mut self, count: Count, is_synced: bool) {
        let slot = [count.0 as u64, 0, 0];
        match is_synced {
            true => self.write(2, &[slot, slot]),
            false => self.write(3, &[slot]),
        }
    }

    fn write(&mut self, first: u64, slots: &[[u64; 3]]) {
        let words = slots
            .iter()
            .flat_map(|&[a, b, c]| [a, b, c, seal_of([a, b, c])]);
        let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        if let Some(file) = &mut self.0 {
            let placed = file.seek(SeekFrom::Start(first * 32));
            placed.and_then(|_| file.write_all(&bytes)).ok();
        }
    }
}

fn seal_of([a, b, c]: [u64; 3]) -> u64 {
    SEAL ^ a ^ b.rotate_left(21) ^ c.rotate_left(42)
}
