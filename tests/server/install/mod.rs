//! What gets installed: the catalog, the manifests and the container files.

mod catalog;
mod containers;
mod manifests;
