//! SQL functions that convert an ID to and from its other forms.

use std::cell::RefCell;

use engine::id::Id;
use engine::id::forms::cipher::{Cipher, Keyring};
use engine::id::forms::shard::shard_of;
use engine::id::forms::text::{Alphabet, Digits};
use engine::id::forms::wide;
use engine::id::layout::Layout;
use uuid::Uuid;

use crate::sys::entry::export_function;
use crate::sys::report::OrRaise;
use crate::sys::text::Text;

export_function!(
    encrypt_wrapper = encrypt(id, key),
    decrypt_wrapper = decrypt(id, key),
    to_text_wrapper = to_text(id, alphabet),
    from_text_wrapper = from_text(text, alphabet),
    try_from_text_wrapper = try_from_text(text, alphabet),
    to_uuid_wrapper = to_uuid(id, layout),
    from_uuid_wrapper = from_uuid(uuid, layout),
    to_ulid_wrapper = to_ulid(id, layout),
    from_ulid_wrapper = from_ulid(text, layout),
    shard_wrapper = shard(id, shards),
);

fn with_cipher(key: &[u8], map: impl FnOnce(&Cipher) -> Id) -> Id {
    thread_local!(static KEYRING: RefCell<Keyring> = RefCell::default());
    KEYRING.with_borrow_mut(|keyring| keyring.cipher(key).map(map)).or_raise()
}

fn encrypt(id: Id, key: &[u8]) -> Id {
    with_cipher(key, |cipher| cipher.encrypt(id))
}

fn decrypt(id: Id, key: &[u8]) -> Id {
    with_cipher(key, |cipher| cipher.decrypt(id))
}

fn to_text(id: Id, alphabet: Text) -> Digits {
    Alphabet::named(alphabet.as_bytes()).or_raise().write(id)
}

fn from_text(text: Text, alphabet: Text) -> Id {
    Alphabet::named(alphabet.as_bytes()).or_raise().read(text.as_bytes()).or_raise()
}

/// Gives null for text that is no ID. An unknown alphabet is the programmer's mistake, so it still raises.
fn try_from_text(text: Text, alphabet: Text) -> Option<Id> {
    Alphabet::named(alphabet.as_bytes()).or_raise().read(text.as_bytes()).ok()
}

fn to_uuid(id: Id, layout: Layout) -> Uuid {
    wide::to_uuid(id, layout).or_raise()
}

fn from_uuid(uuid: Uuid, layout: Layout) -> Id {
    wide::from_uuid(uuid, layout).or_raise()
}

fn to_ulid(id: Id, layout: Layout) -> Digits {
    wide::to_ulid(id, layout).or_raise()
}

fn from_ulid(text: Text, layout: Layout) -> Id {
    wide::from_ulid(text.as_bytes(), layout).or_raise()
}

fn shard(id: Id, shards: i32) -> i32 {
    shard_of(id, shards).or_raise()
}
