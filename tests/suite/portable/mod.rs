//! The portable edition: plain SQL that an ordinary owner loads, mostly on servers without the library.

mod conformance;
mod generator;
mod loading;
mod moves;
mod online;
mod spellings;
