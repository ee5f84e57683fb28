use std::hash::Hasher;

/// Where counter values come from: a digest of `counter_url` in 31 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(pub i64);

impl Source {
    pub const SHARED_MEMORY: Self = Self(0);

    pub fn of_url(url: Option<&str>) -> Self {
        url.map_or(Self::SHARED_MEMORY, |url| {
            let mut hasher = siphasher::sip::SipHasher13::new();
            hasher.write(url.as_bytes());
            Self(((hasher.finish() >> 33) as i64).max(1))
        })
    }
}
