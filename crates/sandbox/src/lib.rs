//! Linux confinement, the exec gate and freezing.
//!
//! A sandbox's first process is this program again, started by [`Namespaces::create`] and entered through
//! [`run_init_if_asked`]. It builds the file system, starts commands, and exits when the supervisor's end
//! of its socket closes, which ends every process inside.
#![allow(unsafe_code, reason = "system calls that no library wraps; each use gives its reason")]

mod child;
mod environment;
mod error;
mod freeze;
mod gate;
mod init;
mod kernel;
mod layout;
mod memory;
mod network;
mod process;
mod sandbox;
mod wire;

pub use child::{Child, Command, Status};
pub use environment::environment;
pub use error::Error;
pub use gate::{Exec, ExecGate, Program, Ruling};
pub use init::run_init_if_asked;
pub use kernel::landlock_version;
pub use layout::Spec;
pub use layout::toolchains::toolchain_folders;
pub use memory::{Hog, Memory, default_memory_limit};
pub use network::ports_of_the_host;
pub use process::{Process, user_name};
pub use sandbox::{Namespaces, Sandbox, probe};
