//! What an administrator does to the reservation: vouching for it, rewinding it, and making it anew.

use super::inheritance::Inheritance;
use crate::engine::base::time::UnixMs;
use crate::engine::generator::event::Event;
use crate::engine::generator::host::{Database, Page};
use crate::engine::generator::record::{NO_INCARNATION, Records};
use crate::engine::generator::refusal::Refusal;
use crate::engine::generator::shared::Shared;

/// Believes the wall clock, and this database's record even if it came from outside.
pub fn accept_clock<D: Database>(shared: &Shared, db: &D, page: D::Page) {
    // The change sends every backend to the page, whose lock holds them until it is written.
    shared.accept_clock(db);
    let records = page.read();
    if Inheritance::of(records, shared, db.supplement()).is_from_outside {
        overwrite(db, page, records.until());
    }
}

/// Moves the generator and this database's record back to the clock. Under a lease the generator
/// cannot go back, but a record from outside that it has refused can still be discarded.
pub fn rewind(shared: &Shared, db: &impl Database) -> Result<(), Refusal> {
    let supplement = db.supplement();
    // Hold the page throughout, or a call could carry the old time from the record to the generator.
    let page = db.page();
    let records = page.read();
    match shared.rewind(db) {
        Ok(now) => {
            overwrite(db, page, records.until().min(now + 1));
            db.log(&Event::Rewound(now));
        }
        Err(refusal) => {
            let now = shared.peek_clock(db);
            let is_refused = Inheritance::of(records, shared, supplement).check(shared, &now);
            if refusal != Refusal::RewindUnderLease || is_refused.is_ok() {
                return Err(refusal);
            }
            let reached = shared.progress(db).0.max(shared.mark() + 1).max(now.time + 1);
            overwrite(db, page, records.vouched_until().max(reached));
        }
    }
    Ok(())
}

/// Stamps the record with no incarnation, so that the next call treats it as inherited and starts
/// above it.
fn overwrite<D: Database>(db: &D, mut page: D::Page, until: UnixMs) {
    // The time may be that of a record with a long window, which is then no sign of a step back.
    let window_ms = page.read().window_ms();
    page.write(Records::new(until, NO_INCARNATION, window_ms));
    let lsn = page.lsn();
    drop(page);
    db.flush(lsn);
}

/// Keeps in memory what only `records` know, because the extension may be about to be dropped.
pub fn remember(shared: &Shared, db: &impl Database, records: Records) {
    let supplement = db.supplement();
    let inheritance = Inheritance::of(records, shared, supplement);
    let is_believed = inheritance.check(shared, &shared.peek_clock(db)).is_ok();
    let _lock = db.lock();
    // A new reservation gets the remembered time by `setval`, which must not make us forget that.
    let remembered = UnixMs(supplement.dropped.get(db.number()).unwrap_or(0));
    let believed = records.vouched_until().max(remembered.min(inheritance.until));
    let until = if is_believed { inheritance.until } else { believed };
    supplement.dropped.put(db.number(), until.0);
}

/// The time for a new reservation, which must cover the IDs under one that was dropped.
pub fn first_value(shared: &Shared, db: &impl Database) -> UnixMs {
    let supplement = db.supplement();
    let (high_water, _) = shared.progress(db);
    let _lock = db.lock();
    let dropped = UnixMs(supplement.dropped.get(db.number()).unwrap_or(0));
    // Daily IDs have no layout slot, but none is dated after the mark.
    let is_used = shared.mark() > UnixMs(0);
    if is_used { dropped.max(high_water).max(shared.mark() + 1) } else { dropped }
}
