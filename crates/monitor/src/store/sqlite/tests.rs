use std::thread;

use super::*;

fn add(tx: &sql::Connection, name: &str) -> Result<(), Error> {
    tx.run("INSERT INTO announced VALUES (?)", [name]).map(drop)
}

/// As another process would see them.
fn names(folder: &Path) -> Vec<String> {
    let other = Connection::open(folder.join("sluicegate.db")).unwrap();
    let mut query = other
        .prepare("SELECT id FROM announced ORDER BY id")
        .unwrap();
    let rows = query.query_map([], |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}

/// Writes `first`, and holds on until `second` has queued. Gives what the first writer could see
/// when it was told that it had succeeded.
fn after_first(
    durability: Durability,
    second: impl FnOnce(&sql::Connection, &Path) -> Result<(), Error> + Send,
) -> (Option<Vec<String>>, Vec<String>) {
    let state = tempfile::tempdir().unwrap();
    let (folder, store) = (
        state.path(),
        &Sqlite::open(state.path(), crate::store::migrations::MIGRATIONS).unwrap(),
    );
    let first = thread::scope(|scope| {
        let mut queued = None;
        let written = store.write(Durability::Relaxed, |tx| {
            queued = Some(scope.spawn(move || store.write(durability, |tx| second(tx, folder))));
            while store.queued.load(SeqCst) == 0 {
                thread::yield_now();
            }
            add(tx, "first")
        });
        let seen = written.ok().map(|()| names(folder));
        queued.unwrap().join().ok();
        seen
    });
    store
        .write(Durability::Relaxed, |tx| add(tx, "later"))
        .unwrap();
    (first, names(folder))
}

#[test]
fn writers_that_queue_share_a_commit_and_return_only_after_it() {
    let (first, _) = after_first(Durability::Relaxed, |tx, folder| {
        assert_eq!(names(folder), [""; 0]);
        add(tx, "second")
    });
    assert_eq!(first.unwrap(), ["first", "second"]);
}

#[test]
fn a_write_that_must_reach_the_disk_joins_no_commit_that_need_not() {
    let (_, all) = after_first(Durability::OnDisk, |tx, folder| {
        assert_eq!(names(folder), ["first"]);
        let full = Some(2);
        assert_eq!(
            tx.one("PRAGMA synchronous", [], |row| row.get::<_, i64>(0))?,
            full
        );
        add(tx, "second")
    });
    assert_eq!(all, ["first", "later", "second"]);
}

#[test]
fn a_writer_that_fails_or_panics_takes_back_only_its_own_work() {
    for panics in [false, true] {
        let (first, all) = after_first(Durability::Relaxed, |tx, _| {
            add(tx, "second")?;
            assert!(!panics, "on purpose");
            Err(Error::Invalid("on purpose".into()))
        });
        assert_eq!(first.unwrap(), ["first"]);
        assert_eq!(all, ["first", "later"]);
    }
}

#[test]
fn when_the_whole_transaction_is_lost_every_writer_in_it_is_told() {
    let (first, all) = after_first(Durability::Relaxed, |tx, _| {
        // As SQLite itself may when the disk is full.
        let sql = "INSERT OR ROLLBACK INTO announced VALUES ('first')";
        tx.run(sql, []).map(drop)
    });
    assert_eq!((first, all), (None, vec!["later".to_owned()]));
}
