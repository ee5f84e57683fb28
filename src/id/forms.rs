//! SQL functions that convert an ID to and from its other forms.

use std::cell::RefCell;

use engine::id::Id;
use engine::id::forms::cipher::{Cipher, Keyring};
use engine::id::forms::shard::shard_of;
use engine::id::forms::text::Form;
use engine::id::forms::wide;
use pgrx::Uuid;
use pgrx::prelude::*;

use crate::sys::datum::{SqlId, SqlLayout};
use crate::sys::report::OrRaise;
use crate::sys::text::Text;

fn with_cipher(key: &[u8], map: impl FnOnce(&Cipher) -> Id) -> i64 {
    thread_local!(static KEYRING: RefCell<Keyring> = RefCell::default());
    KEYRING.with_borrow_mut(|keyring| keyring.cipher(key).map(map)).or_raise().get()
}

#[pg_extern(sql = false)]
fn encrypt(id: SqlId, key: &[u8]) -> i64 {
    with_cipher(key, |cipher| cipher.encrypt(id.0))
}

#[pg_extern(sql = false)]
fn decrypt(id: SqlId, key: &[u8]) -> i64 {
    with_cipher(key, |cipher| cipher.decrypt(id.0))
}

#[pg_extern(sql = false)]
fn to_text(id: SqlId, alphabet: Text) -> String {
    Form::of_alphabet(alphabet.as_bytes()).or_raise().write_id(id.0)
}

#[pg_extern(sql = false)]
fn from_text(text: Text, alphabet: Text) -> i64 {
    Form::of_alphabet(alphabet.as_bytes()).or_raise().read_id(text.as_bytes()).or_raise().get()
}

/// Gives null for text that is no ID. An unknown alphabet is the programmer's mistake, so it still raises.
#[pg_extern(sql = false)]
fn try_from_text(text: Text, alphabet: Text) -> Option<i64> {
    Form::of_alphabet(alphabet.as_bytes()).or_raise().read_id(text.as_bytes()).ok().map(Id::get)
}

#[pg_extern(sql = false)]
fn to_uuid(id: SqlId, layout: SqlLayout) -> Uuid {
    Uuid::from_bytes(wide::to_uuid(id.0, layout.0).or_raise().into_bytes())
}

#[pg_extern(sql = false)]
fn from_uuid(uuid: Uuid, layout: SqlLayout) -> i64 {
    wide::from_uuid(uuid::Uuid::from_bytes(*uuid), layout.0).or_raise().get()
}

#[pg_extern(sql = false)]
fn to_ulid(id: SqlId, layout: SqlLayout) -> String {
    wide::to_ulid(id.0, layout.0).or_raise()
}

#[pg_extern(sql = false)]
fn from_ulid(text: Text, layout: SqlLayout) -> i64 {
    wide::from_ulid(text.as_bytes(), layout.0).or_raise().get()
}

#[pg_extern(sql = false)]
fn shard(id: SqlId, shards: i32) -> i32 {
    shard_of(id.0, shards).or_raise()
}
