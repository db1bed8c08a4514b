//! Shows waiting calls in Slack, and takes the answers that are given there.

mod api;
mod clicks;
mod message;
mod signature;
mod updates;

pub use self::clicks::router;
pub use self::updates::follow;
