//! What `scripts/install-test-tools` and `scripts/isolate` provide.

use std::path::PathBuf;
use std::{env, fs};

/// A path in the tools folder, such as `mcp/node_modules/.bin/mcp-server-memory`.
#[track_caller]
pub fn installed(path: &str) -> PathBuf {
    let Some(folder) = env::var_os("TOPROPE_TOOLS") else {
        panic!("TOPROPE_TOOLS is not set\nhelp: run the tests with `scripts/test`")
    };
    let path = PathBuf::from(folder).join(path);
    assert!(path.exists(), "{} is missing\nhelp: run `scripts/install-test-tools`", path.display());
    path
}

/// Agents call their vendors when they can, so they start only where there is no way out.
#[track_caller]
pub fn assert_loopback_only() {
    let table = fs::read_to_string("/proc/thread-self/net/dev").unwrap();
    let devices = table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    // Some kernels put idle tunnel devices in every namespace.
    let idle = [
        "tunl0", "gre0", "gretap0", "erspan0", "sit0", "ip6tnl0", "ip6gre0", "ip_vti0", "ip6_vti0",
    ];
    let others: Vec<_> = devices.filter(|name| *name != "lo" && !idle.contains(name)).collect();
    assert!(
        others.is_empty(),
        "this test needs a loopback-only network, and found {others:?}\nhelp: run it with `scripts/test`"
    );
}
