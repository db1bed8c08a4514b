//! The server's limits on connections and requests, and its times for shutting down.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::value_parser;
use sluicegate_runtime::lock;

#[derive(Clone, Copy, clap::Args)]
pub struct Limits {
    /// How many connections are served at once
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub max_connections: u32,
    /// How many requests one token may make in a second
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    pub max_rate: u32,
    /// After a signal to stop, how long to go on serving while /readyz fails
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = humantime::parse_duration)]
    pub drain_delay: Duration,
    /// How long requests in flight may then take to finish
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    pub drain_timeout: Duration,
}

/// Counts each caller's requests in the current second, and remembers nothing older.
pub struct Rate {
    most: u32,
    hasher: RandomState,
    window: Mutex<(Instant, HashMap<u64, u32>)>,
}

impl Rate {
    pub fn new(most: u32) -> Self {
        Self {
            most,
            hasher: RandomState::new(),
            window: Mutex::new((Instant::now(), HashMap::new())),
        }
    }

    pub fn admits(&self, caller: impl Hash, now: Instant) -> bool {
        let caller = self.hasher.hash_one(caller);
        let (start, counts) = &mut *lock(&self.window);
        if now.saturating_duration_since(*start) >= Duration::from_secs(1) {
            *start = now;
            counts.clear();
        }
        let count = counts.entry(caller).or_default();
        *count = count.saturating_add(1);
        *count <= self.most
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_caller_has_its_own_count_which_starts_anew_every_second() {
        let (rate, start) = (Rate::new(2), Instant::now() + Duration::from_secs(1));
        for (caller, millisecond, is_admitted) in [
            ("loud", 0, true),
            ("loud", 1, true),
            ("loud", 2, false),
            ("quiet", 3, true),
            ("loud", 999, false),
            ("loud", 1000, true),
        ] {
            let now = start + Duration::from_millis(millisecond);
            assert_eq!(rate.admits(caller, now), is_admitted, "{millisecond}");
        }
    }
}
