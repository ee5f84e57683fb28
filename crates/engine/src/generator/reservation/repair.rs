//! What people do to the reservation: vouching for it, rewinding it, restoring it, and making it anew.

use super::inheritance::Inheritance;
use super::record::{NO_INCARNATION, Record, Records};
use crate::base::time::UnixMs;
use crate::generator::event::Event;
use crate::generator::host::{Database, Page};
use crate::generator::refusal::Refusal;
use crate::generator::shared::Shared;

/// Believes the wall clock, and this database's record even if it came from outside.
pub fn accept_clock<D: Database>(shared: &Shared, db: &D, page: D::Page) {
    // The change sends every backend to the page, whose lock holds them until it is written.
    shared.accept_clock(db);
    let records = page.read();
    if Inheritance::of(records, shared, db.bookkeeping()).unvouched > UnixMs(0) {
        overwrite(db, page, records.until());
    }
}

/// Moves the generator and this database's record back to the clock. Under a lease the generator
/// cannot go back, but a record from outside that it has refused can still be discarded.
pub fn rewind(shared: &Shared, db: &impl Database) -> Result<(), Refusal> {
    // Attach before the page is locked, because attaching takes locks of its own.
    db.bookkeeping();
    // Hold the page throughout, or a call could carry the old time from the record to the generator.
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

/// Whether calls refuse these records, because nobody has vouched for their time.
pub fn is_refused(shared: &Shared, db: &impl Database, records: Records) -> bool {
    let (bookkeeping, now) = (db.bookkeeping(), shared.peek_clock(db));
    Inheritance::of(records, shared, bookkeeping).check(shared, bookkeeping, &now).is_err()
}

/// Stamps the record with no incarnation, so that the next call treats it as inherited and starts
/// above it.
fn overwrite<D: Database>(db: &D, page: D::Page, until: UnixMs) {
    // The time may be that of a record with a long window, which is then no sign of a step back.
    let window_ms = page.read().window_ms();
    write_durably(db, page, Records::new(until, NO_INCARNATION, window_ms));
}

fn write_durably<D: Database>(db: &D, mut page: D::Page, records: Records) {
    page.write(records);
    let lsn = page.lsn();
    drop(page);
    db.flush(lsn);
}

/// Raises the reservation to a dump's, and says whether the main record was lower.
///
/// `trusted_ms` says how far ahead of the clock the role that restores may put the whole server. It
/// is `None` for all but a superuser.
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
    // A time that the generator has reached anyway is no further step.
    let is_trusted = |trusted_ms| until <= (now.time + trusted_ms).max(shared.mark() + 1);
    if trusted_ms.is_some_and(is_trusted) && until > shared.floor() {
        new.seal = Record::with_window(until.max(old.seal.until), NO_INCARNATION, old.window_ms());
    }
    if new != old {
        write_durably(db, page, new);
    }
    until > old.main.until
}

/// One record for all that `records` vouch for.
pub fn summary(shared: &Shared, db: &impl Database, records: Records) -> Record {
    let inherited = Inheritance::of(records, shared, db.bookkeeping()).until;
    // A record of no incarnation raises the server's floor. If each new reservation did that, an
    // owner could hold other databases back by creating the extension again and again.
    let stamp = if inherited > shared.floor() { NO_INCARNATION } else { shared.incarnation() };
    Record::with_window(records.vouched_until(), stamp, records.window_ms())
}

/// Seals a new reservation, and returns its time. It must cover the IDs under one that was dropped,
/// of which `dropped` is the [`summary`].
pub fn begin<D: Database>(shared: &Shared, db: &D, page: D::Page, dropped: Record) -> UnixMs {
    let records = page.read();
    let replaced = Record::latest_vouched([records.replaced, dropped]);
    let mut seal = summary(shared, db, Records { replaced, ..records });
    if shared.mark() > UnixMs(0) {
        // Daily IDs have no layout slot, but none is dated after the mark.
        seal.until = seal.until.max(shared.progress(db).0).max(shared.mark() + 1);
    }
    write_durably(db, page, Records { seal, ..records });
    seal.until
}
