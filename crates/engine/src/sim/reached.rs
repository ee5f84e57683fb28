//! The faults and code paths that at least one seed must reach, so that none is left untested by mistake.

macro_rules! reached {
    ($($name:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reached { $($name),* }

        impl Reached {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

reached! {
    Issued, IssuedOnHotPath, IssuedBehindClock, IssuedDuringLeap, IssuedAfterCrash,
    IssuedAfterPromotion, IssuedBySuccessor, IssuedAfterRewind, IssuedAtOnceAfterShutdown,
    IssuedDaily, IssuedDailyFromRedis, StalledBeforeSwap, Cancelled,
    CrashWithPageLocked, CrashAfterWrite, CrashBeforeFlush, CrashAfterFlush, CrashLostWrite,
    FlushedInBackground, LongWindow, DumpRestored, RecordVouchedFor, RecordDiscarded,
    RecordSetByRole,
    Jitter, Frozen, StepReported, LeapReported, LeapAdopted, IdentityChanged,
    RefusedBehind, RefusedOutOfRange, RefusedTooManyLayouts, RefusedNoLease, RefusedUnvouched,
    RefusedTooManyKeys, RefusedNoRedis,
    RequestLost, ReplyLost, KeeperPaused, Resigned, StoreEmptied, StoreRolledBack,
    PoolUsedUp, WaitedOutStore, WriteOvertaken, WriteArrivedLate,
}
