//! What SQL commands do to the reservation: accept it, rewind it, restore it from a dump, and create it.

use super::inheritance::Inheritance;
use super::record::{NO_INCARNATION, Record, Records};
use crate::base::time::UnixMs;
use crate::generator::event::Event;
use crate::generator::host::{Database, Page};
use crate::generator::refusal::Refusal;
use crate::generator::shared::Shared;

/// Believes the wall clock, and trusts this database's record even if `setval` or a restore wrote it.
pub fn accept_clock<D: Database>(shared: &Shared, db: &D, page: D::Page) {
    // This also voids all permits. Backends then reread the page, whose lock is held until the write below.
    shared.accept_clock(db);
    let records = page.read();
    if Inheritance::of(records, shared, db.bookkeeping()).unvouched > UnixMs(0) {
        overwrite(db, page, records.until());
    }
}

/// Moves the generator and this database's record back to the clock. Under a lease the generator cannot go
/// back, so this only discards a time from `setval` or a restore that makes calls fail.
pub fn rewind(shared: &Shared, db: &impl Database) -> Result<(), Refusal> {
    // Attach to shared memory now, before the page is locked: a first `bookkeeping()` takes locks of its own.
    db.bookkeeping();
    // Keep the page locked throughout, or a call could read the old record and raise the floor to it again.
    let page = db.page();
    let records = page.read();
    match shared.rewind(db) {
        Ok(now) => {
            overwrite(db, page, records.until().min(now + 1));
            db.log(&Event::Rewound(now));
        }
        Err(refusal) => {
            if refusal != Refusal::RewindUnderLease || !is_refused(shared, db, records) {
                return Err(refusal);
            }
            let now = shared.peek_clock(db);
            let reached = shared.progress(db).0.max(shared.mark() + 1).max(now.time + 1);
            overwrite(db, page, records.vouched_until().max(reached));
        }
    }
    Ok(())
}

/// Whether calls fail because `records` hold a time far ahead of the clock that no superuser has accepted.
pub fn is_refused(shared: &Shared, db: &impl Database, records: Records) -> bool {
    let (bookkeeping, now) = (db.bookkeeping(), shared.peek_clock(db));
    Inheritance::of(records, shared, bookkeeping).check(shared, bookkeeping, &now).is_err()
}

/// Writes `until` with the stamp [`NO_INCARNATION`], so that the next call starts above that time.
fn overwrite<D: Database>(db: &D, page: D::Page, until: UnixMs) {
    // Keep the stored length of the window. `until` may have been reserved with a long window, and without
    // that length, its distance from the clock would look like a step back.
    let window_ms = page.read().window_ms();
    write_durably(db, page, Records::new(until, NO_INCARNATION, window_ms));
}

fn write_durably<D: Database>(db: &D, mut page: D::Page, records: Records) {
    page.write(records);
    let lsn = page.lsn();
    drop(page);
    db.flush(lsn);
}

/// Raises the reservation to a dump's time `until`, and says whether the main record was lower. A superuser's
/// restore is trusted, and so raises the floor of the whole server, if `until` is at most `trusted_ms` ahead
/// of the clock. For any other role, `trusted_ms` is `None`.
pub fn restore<D: Database>(
    shared: &Shared,
    db: &D,
    page: D::Page,
    until: UnixMs,
    trusted_ms: Option<i64>,
) -> bool {
    let (old, now) = (page.read(), shared.peek_clock(db));
    let mut new = old;
    if until > old.main.until {
        new.main = Record { until, stamp: 0 };
    }
    // Trust any time up to the mark too, even far ahead of the clock: the server has reached it already.
    let is_trusted = |trusted_ms| until <= (now.time + trusted_ms).max(shared.mark() + 1);
    if trusted_ms.is_some_and(is_trusted) && until > shared.floor() {
        new.seal = Record::with_window(until.max(old.seal.until), NO_INCARNATION, old.window_ms());
    }
    if new != old {
        write_durably(db, page, new);
    }
    until > old.main.until
}

/// Merges the trusted ones among `records` into one record, which can outlast `DROP EXTENSION`.
pub fn summary(shared: &Shared, db: &impl Database, records: Records) -> Record {
    let inherited = Inheritance::of(records, shared, db.bookkeeping()).until;
    // Stamp the record as this incarnation's, so that calls do not raise the server's floor to it. Otherwise
    // an owner could hold up other databases by dropping and creating the extension repeatedly. The exception
    // is an inherited time above the floor: `NO_INCARNATION` makes the next call raise the floor past it.
    let stamp = if inherited > shared.floor() { NO_INCARNATION } else { shared.incarnation() };
    Record::with_window(records.vouched_until(), stamp, records.window_ms())
}

/// Writes the seal when the extension is created or updated, and returns the seal's time. The seal must also
/// cover the IDs issued before a `DROP EXTENSION`. `dropped` is the [`summary`] that was saved at that drop.
pub fn begin<D: Database>(shared: &Shared, db: &D, page: D::Page, dropped: Record) -> UnixMs {
    let records = page.read();
    let replaced = Record::latest_vouched([records.replaced, dropped]);
    let mut seal = summary(shared, db, Records { replaced, ..records });
    if shared.mark() > UnixMs(0) {
        // Include the mark to cover daily IDs: they have no slot, but none is dated after the mark.
        seal.until = seal.until.max(shared.progress(db).0).max(shared.mark() + 1);
    }
    write_durably(db, page, Records { seal, ..records });
    seal.until
}
