//! Each limit lets a small load through and ends a larger one. Every load would also end by itself.

use super::{Cell, python};

on_both_back_ends!(time, cpu, memory, processes, output);
on_the_runtime_too!(time);

/// Gives what `beyond` printed.
#[track_caller]
fn check(backend: &str, limit: &str, value: &str, within: &str, beyond: &str) -> Vec<u8> {
    let cell = Cell::new(backend, &format!("limits.{limit} = {value}"));
    cell.ok(within);
    let output = cell
        .command(&format!("{beyond}\nsleep 60; touch finished"))
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(124) && errors.contains(&format!("`limits.{limit}`")),
        "{errors}"
    );
    assert!(!cell.exists("work/finished"));
    output.stdout
}

fn time(backend: &str) {
    check(backend, "time", "'3s'", "true", "true");
}

fn cpu(backend: &str) {
    // No one process comes near the limit.
    let burst = python("import time\nwhile time.process_time() < 0.2: pass");
    check(
        backend,
        "cpu",
        "'500ms'",
        "sleep 0.7",
        &format!("for turn in 1 2 3 4 5; do {burst}\ndone"),
    );
}

fn memory(backend: &str) {
    let hold = |seconds| {
        python(&format!(
            "import time; held = b'x' * 30_000_000; time.sleep({seconds})"
        ))
    };
    check(
        backend,
        "memory",
        "'80MB'",
        &hold(0.3),
        &format!("for turn in 1 2 3; do ({}\n) & done", hold(60.0)),
    );
}

fn processes(backend: &str) {
    check(
        backend,
        "processes",
        "10",
        "sleep 0.3 & sleep 0.3 & wait",
        "for turn in {1..20}; do setsid -f sleep 60; done",
    );
}

fn output(backend: &str) {
    let printed = check(
        backend,
        "output",
        "'10kB'",
        "head -c 10000 /dev/zero",
        "head -c 20000 /dev/zero || :",
    );
    assert_eq!(printed.len(), 10_000);
}
