//! What tests do to a lease store of any kind.

use std::path::Path;

pub trait Store: Send + Sync + Sized {
    fn start() -> Self;
    fn port(&self) -> u16;
    /// The URL that reaches this store through `port`, which may be a proxy's.
    fn url_at(&self, port: u16) -> String;
    /// Makes the store ask for a password. Returns a URL that takes it from `file`, and the right one.
    fn require_password(&self, file: &Path) -> (String, String);
    /// Whether these bytes from a client take or renew a number.
    fn is_lease_write(request: &[u8]) -> bool;
    /// Ends the store without a clean shutdown.
    fn stop(&mut self);
    fn launch(&mut self);
    /// The store still takes connections, but answers nothing until [`Self::resume`].
    fn pause(&self);
    fn resume(&self);
    fn take_snapshot(&self);
    fn restart_from_snapshot(&mut self);
    /// Leaves the snapshot for later.
    fn restart_empty(&mut self);

    /// Forgets every record, in less time than a lease lasts.
    fn lose_everything(&mut self) {
        self.restart_empty();
    }

    fn url(&self) -> String {
        self.url_at(self.port())
    }
}

/// Makes a module for each generic test function, with a test for each of the named stores.
#[macro_export]
macro_rules! on_stores {
    ($stores:tt: $($test:ident),* $(,)?) => {
        $(mod $test {
            $crate::on_stores!(@each $test $stores);
        })*
    };
    (@each $test:ident [$($name:ident $store:ident),*]) => {
        $(#[test]
        fn $name() {
            super::$test::<$crate::$store>();
        })*
    };
}
