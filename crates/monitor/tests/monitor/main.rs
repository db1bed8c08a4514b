//! Tests of the monitor as a library, over a real database.
#![allow(clippy::unwrap_used, clippy::panic)]

mod amounts;
mod approvals;
mod approvers;
mod audit;
mod database;
mod delegation;
mod desk;
mod disguises;
mod flow;
mod outcomes;
mod paths;
#[path = "../../../../tests/support/postgres.rs"]
mod postgres;
mod provenance;
mod quotas;
#[rustfmt::skip]
mod released;
mod replay;
mod replicas;
mod roles;
mod sessions;
mod storage;
