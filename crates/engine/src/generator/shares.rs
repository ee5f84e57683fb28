//! Counts how many *places* (slots, daily entries or channels) each database and role holds, to ration them.

use std::collections::BTreeMap;

/// A role in a database. Only the low 16 bits of each OID are kept, so that shared memory has room for a
/// tenant for each daily key. Two tenants whose bits happen to be equal merely count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant(pub u32);

impl Tenant {
    pub fn new(database: u32, role: u32) -> Self {
        Self(role << 16 | database & 0xffff)
    }

    fn database(self) -> u16 {
        self.0 as u16
    }
}

/// How many slots (or daily entries, or channels) a tenant holds. Databases are compared first, and roles
/// only within one database, so that a database gains nothing by having many roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    pub of_database: i64,
    pub of_role: i64,
}

#[derive(Default)]
pub struct Shares {
    databases: BTreeMap<u16, i64>,
    roles: BTreeMap<Tenant, i64>,
}

impl Shares {
    /// Counts the shares. `holders` yields one tenant for each slot, entry or channel that is held.
    pub fn count(holders: impl Iterator<Item = Tenant>) -> Self {
        let mut shares = Self::default();
        for holder in holders {
            *shares.databases.entry(holder.database()).or_default() += 1;
            *shares.roles.entry(holder).or_default() += 1;
        }
        shares
    }

    pub fn of(&self, tenant: Tenant) -> Share {
        Share {
            of_database: self.databases.get(&tenant.database()).copied().unwrap_or(0),
            of_role: self.roles.get(&tenant).copied().unwrap_or(0),
        }
    }

    /// How many more places `holder` has than `claimant`.
    pub fn excess(&self, holder: Tenant, claimant: Tenant) -> i64 {
        let (held, claimed) = (self.of(holder), self.of(claimant));
        if holder.database() == claimant.database() {
            held.of_role - claimed.of_role
        } else {
            held.of_database - claimed.of_database
        }
    }

    /// Whether `holder` must give `claimant` a place even while it is in use.
    pub fn must_yield(&self, holder: Tenant, claimant: Tenant) -> bool {
        // Require a difference of two. With one, the tenants would take the place from each other for ever.
        self.excess(holder, claimant) > 1
    }
}
