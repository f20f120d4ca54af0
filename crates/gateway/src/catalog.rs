//! How each tool was described when the user first met it, or last approved it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toprope_core::files::{load_json, save_json};

const FORMAT: u32 = 1;

/// One server's file of descriptions, which all of the user's sessions share.
pub struct Pins {
    folder: PathBuf,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    tools: BTreeMap<String, Value>,
}

impl Pins {
    /// A server is known by its name and what it is started with.
    pub fn new(folder: &Path, name: &str, origin: &str) -> Self {
        let key = blake3::hash(format!("{name}\0{origin}").as_bytes()).to_hex();
        Self { folder: folder.into(), path: folder.join(format!("{}.json", &key[..32])) }
    }

    /// The known description of each of these tools. One that is new becomes known as it is.
    pub fn known(&self, tools: &[&Value]) -> Result<Vec<Value>, String> {
        self.change(|known| {
            let pin = |tool: &&Value| {
                known.entry(name_of(tool).into()).or_insert_with(|| (*tool).clone()).clone()
            };
            tools.iter().map(pin).collect()
        })
    }

    pub fn approve(&self, tool: &Value) -> Result<(), String> {
        self.change(|known| drop(known.insert(name_of(tool).into(), tool.clone())))
    }

    fn change<T>(
        &self,
        change: impl FnOnce(&mut BTreeMap<String, Value>) -> T,
    ) -> Result<T, String> {
        let locked = || {
            fs::create_dir_all(&self.folder)?;
            let lock = File::open(&self.folder)?;
            lock.lock()?;
            let old = match load_json(&self.path)? {
                Some(Stored { format: FORMAT, tools }) => tools,
                Some(_) => return Err(io::Error::other("another version of toprope wrote it")),
                None => BTreeMap::new(),
            };
            let mut tools = old.clone();
            let outcome = change(&mut tools);
            if tools != old {
                save_json(&self.path, &Stored { format: FORMAT, tools })?;
            }
            Ok(outcome)
        };
        locked().map_err(|cause: io::Error| {
            let path = self.path.display();
            format!("cannot use `{path}`: {cause}\nhelp: remove it, and the tools are taken as they are now")
        })
    }
}

pub fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}
