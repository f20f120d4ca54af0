//! The MCP catalog, bounded writes and readback.
