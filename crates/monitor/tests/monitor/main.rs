//! Tests of the monitor as a library, over a real database.
#![allow(clippy::unwrap_used, clippy::panic)]

mod amounts;
mod approvals;
mod audit;
mod desk;
mod disguises;
mod flow;
mod paths;
mod provenance;
mod sessions;
