//! The policy file, its layers and profiles, and the decision.

pub mod baseline;
mod context;
mod decide;
mod draft;
mod error;
pub mod file;
mod grants;
mod layers;
mod network;
pub mod oversight;
mod rule;
mod secrets;
mod settings;
mod snapshot;
mod store;

pub use context::{Context, HostTree, Tree, project_root};
pub use decide::{decide, decide_exec, decide_swap, needs_decrypting, reviewer_for};
pub use draft::{Draft, DraftRule, DraftRules};
pub use error::{Error, Mistake};
pub use grants::{grant_covers, is_granted};
pub use layers::{LayerFile, Policy};
pub use rule::Rule;
pub use secrets::secret_places;
pub use secrets::secrets_in_home;
pub use snapshot::{PROJECT_FILE, SessionLayer, Snapshot, Source};
pub use store::ProjectStore;
