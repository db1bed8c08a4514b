//! MCP framing, both protocol eras and server supervision.
