//! The config and the lock file on disk.

pub(crate) mod load;
pub(crate) mod organisation;
pub(crate) mod pins;
