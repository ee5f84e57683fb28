//! The manual's SQL and its recipes.

mod feed;
mod moving;
mod pages;
