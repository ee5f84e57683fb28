//! The recipes of docs/frameworks.md whose clients are slow to install or to start. They belong to
//! `make test-frameworks`, and `make test-ecosystem` leaves them out.

mod day;
mod doctrine;
mod hibernate;
mod laravel;
mod prisma;
mod rails;
mod typeorm;
mod wagtail;
