//! Sessions, approvals, permits and audit.
