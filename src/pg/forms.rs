//! SQL functions between an ID and its other forms.

use std::cell::RefCell;

use pgrx::Uuid;
use pgrx::prelude::*;

use super::sys::report::OrRaise;
use super::sys::text::Text;
use crate::engine::id::Id;
use crate::engine::id::forms::cipher::{Cipher, Keyring};
use crate::engine::id::forms::shard::shard_of;
use crate::engine::id::forms::text::Form;
use crate::engine::id::forms::wide;
use crate::engine::id::layout::Layout;

fn with_cipher(key: &[u8], map: impl FnOnce(&Cipher) -> Id) -> i64 {
    thread_local!(static KEYRING: RefCell<Keyring> = RefCell::default());
    KEYRING.with_borrow_mut(|keyring| keyring.cipher(key).map(map)).or_raise().get()
}

#[pg_extern(sql = false)]
fn encrypt(id: Id, key: &[u8]) -> i64 {
    with_cipher(key, |cipher| cipher.encrypt(id))
}

#[pg_extern(sql = false)]
fn decrypt(id: Id, key: &[u8]) -> i64 {
    with_cipher(key, |cipher| cipher.decrypt(id))
}

#[pg_extern(sql = false)]
fn to_text(id: Id, alphabet: Text) -> String {
    Form::of_alphabet(alphabet.as_bytes()).or_raise().write_id(id)
}

#[pg_extern(sql = false)]
fn from_text(text: Text, alphabet: Text) -> i64 {
    Form::of_alphabet(alphabet.as_bytes()).or_raise().read_id(text.as_bytes()).or_raise().get()
}

/// An unknown alphabet is the programmer's mistake and not the visitor's, so it is still an error.
#[pg_extern(sql = false)]
fn try_from_text(text: Text, alphabet: Text) -> Option<i64> {
    Form::of_alphabet(alphabet.as_bytes()).or_raise().read_id(text.as_bytes()).ok().map(Id::get)
}

#[pg_extern(sql = false)]
fn to_uuid(id: Id, layout: Layout) -> Uuid {
    Uuid::from_bytes(wide::to_uuid(id, layout).or_raise().into_bytes())
}

#[pg_extern(sql = false)]
fn from_uuid(uuid: Uuid, layout: Layout) -> i64 {
    wide::from_uuid(uuid::Uuid::from_bytes(*uuid), layout).or_raise().get()
}

#[pg_extern(sql = false)]
fn to_ulid(id: Id, layout: Layout) -> String {
    wide::to_ulid(id, layout).or_raise()
}

#[pg_extern(sql = false)]
fn from_ulid(text: Text, layout: Layout) -> i64 {
    wide::from_ulid(text.as_bytes(), layout).or_raise().get()
}

#[pg_extern(sql = false)]
fn shard(id: Id, shards: i32) -> i32 {
    shard_of(id, shards).or_raise()
}
