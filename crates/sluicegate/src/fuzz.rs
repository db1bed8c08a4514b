//! The entry point that `scripts/fuzz` builds in place of the command.

use std::sync::LazyLock;

use sluicegate_core::fuzz::{normaliser, shell};

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let (check, seeds): (fn(&[u8]), _) = match std::env::var("TARGET").unwrap().as_str() {
        "framing" => (sluicegate_mcp::fuzz::check, sluicegate_mcp::fuzz::SEEDS),
        "hook" => (crate::hook::fuzz::check, crate::hook::fuzz::SEEDS),
        "normaliser" => (normaliser::check, normaliser::SEEDS),
        "proxy" => (
            sluicegate_sandbox::fuzz::check,
            sluicegate_sandbox::fuzz::SEEDS,
        ),
        "shell" => (shell::check, shell::SEEDS),
        other => panic!("there is no target `{other}`"),
    };
    for (number, seed) in seeds.iter().enumerate() {
        std::fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
    check
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&CHECK), |input: &[u8]| CHECK(input));
