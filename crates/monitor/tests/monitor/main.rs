//! Tests of the monitor as a library, over a real database.
#![allow(clippy::unwrap_used, clippy::panic)]

mod amounts;
mod approvals;
mod approvers;
mod arguments;
mod audit;
mod database;
mod delegation;
mod desk;
mod disguises;
mod flow;
mod going_back;
mod journal;
mod large;
mod links;
mod outcomes;
mod paths;
mod places;
#[cfg(unix)]
#[path = "../../../../tests/support/postgres.rs"]
mod postgres;
mod provenance;
mod quotas;
#[rustfmt::skip]
mod released;
mod replay;
#[cfg(unix)]
mod replicas;
mod requests;
mod roles;
mod search;
mod self_vouching;
mod sessions;
mod storage;
mod tidying;
