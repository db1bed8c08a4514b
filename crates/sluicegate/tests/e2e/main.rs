//! Tests that drive the real binary. They share one test program, so that it is linked once.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

/// Makes two tests of each function that takes a back end's name.
#[cfg(target_os = "linux")]
macro_rules! on_both_back_ends {
    ($($test:ident),+ $(,)?) => {
        mod bubblewrap { $(#[test] fn $test() { super::$test("bubblewrap") })+ }
        mod landlock { $(#[test] fn $test() { super::$test(&crate::second_back_end()) })+ }
    };
}

/// Makes a third test of each. It takes a start of Node.js for each command, so few get one.
#[cfg(target_os = "linux")]
macro_rules! on_the_runtime_too {
    ($($test:ident),+ $(,)?) => {
        mod runtime { $(#[test] fn $test() { super::$test(crate::rig::RUNTIME) })+ }
    };
}

/// The variable tries all of Landlock's tests on another back end.
#[cfg(target_os = "linux")]
fn second_back_end() -> String {
    std::env::var("SLUICEGATE_TEST_BACKEND").unwrap_or("landlock".into())
}

mod agent;
mod check;
#[cfg(target_os = "linux")]
mod confined;
mod demo;
mod drills;
mod evidence;
#[cfg(unix)]
mod fleet;
mod gateway;
mod handles;
#[cfg(target_os = "linux")]
mod hooks;
mod init;
mod judge;
#[cfg(target_os = "linux")]
mod organisation;
mod packaging;
mod probe;
mod replay;
mod request_tools;
mod rig;
#[cfg(target_os = "linux")]
mod sandbox;
mod scenarios;
#[cfg(unix)]
mod state;
mod suggest;
mod tools;
