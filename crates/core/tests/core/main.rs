//! Tests of the policy language and of the laws of `decide`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod authority;
mod config;
mod fields;
mod inert;
mod laws;
mod naive_model;
mod needs;
mod organisation;
mod outcomes;
