//! What `opencode auth login` saved: V1 in `auth.json`, V2 in its database.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};
use toprope_core::egress::{ModelCredential, TokenStore, Tokens};

use crate::error::AtPath;
use crate::hook::text;
use crate::launch::{Folder, JsonStore, Plan, TokenFields, chatgpt_login};
use crate::settings::{entries, set};
use crate::{Error, Harness};

const IMPORT: &str = "/etc/opencode/toprope/logins.json";
const IN_DATABASE: TokenFields = TokenFields {
    under: &[],
    access: "access",
    refresh: "refresh",
    id: None,
    expires: Some("expires"),
    refreshed: None,
};
const IN_FILE: TokenFields = TokenFields { under: &["openai"], ..IN_DATABASE };

/// Gives the agent placeholders for what is saved, and opens a ChatGPT login. Returns each provider's key.
pub fn connect(
    plan: &mut Plan,
    harness: Harness,
    data: &Folder,
) -> Result<BTreeMap<String, ModelCredential>, Error> {
    let database = data.original.join("opencode.db");
    let is_v1 = harness == Harness::Opencode;
    let saved = if is_v1 {
        data.read("auth.json")?
    } else {
        read_database(&database).map_err(io::Error::other).at(&database)?
    };
    let (mut copy, mut keys) = (json!({}), BTreeMap::new());
    for (id, entry) in entries(&saved) {
        if let Some(key) = text(entry, "key").filter(|_| entry["type"] != "wellknown") {
            keys.insert(id.clone(), plan.lend(&key));
            set(&mut copy, &[id], entry.clone());
        } else if id == "openai" && is_v1 {
            set(&mut copy, &[id], entry.clone());
            chatgpt_login(
                plan,
                None,
                &mut copy,
                &IN_FILE,
                JsonStore { file: data.original.join("auth.json"), fields: &IN_FILE },
            )?;
        } else if id == "openai" {
            set(&mut copy, &[id], entry.clone());
            chatgpt_login(
                plan,
                None,
                &mut copy[id],
                &IN_DATABASE,
                DatabaseStore(database.clone()),
            )?;
        } else if id == "github-copilot"
            && let Some(token) = text(entry, "refresh")
        {
            // This token never expires, so it is lent like a key.
            let (stand_in, key) = (plan.stand_in(&token), plan.lend(&token));
            let mut entry = entry.clone();
            ["access", "refresh"]
                .iter()
                .for_each(|field| set(&mut entry, &[field], stand_in.as_str()));
            set(&mut copy, &[id], entry);
            keys.insert(id.clone(), key);
        } else {
            plan.launch
                .notices
                .push(format!("OpenCode's login to `{id}` cannot be lent; use an API key for it"));
        }
    }
    if is_v1 {
        data.put(plan, "auth.json", copy)?;
    } else if entries(&copy).next().is_some() {
        import_first(plan, &copy)?;
    }
    Ok(keys)
}

/// Only V2 itself knows how to make its database, so it imports the placeholders before the command starts.
fn import_first(plan: &mut Plan, logins: &Value) -> Result<(), Error> {
    let row = |(id, value): (&String, &Value)| json!({"id": format!("cred_toprope_{id}"), "integrationID": id, "label": id, "active": true, "value": value});
    plan.fix_settings(IMPORT, entries(logins).map(row).collect())?;
    let opencode = if plan.args.is_some() { &plan.launch.argv[..] } else { &["opencode".into()] };
    let opencode =
        shlex::try_join(opencode.iter().filter_map(|word| word.to_str())).unwrap_or_default();
    let line = format!(
        "said=$({opencode} auth import --standalone {IMPORT} </dev/null 2>&1) || echo \"$said\" >&2; exec \"$@\""
    );
    plan.launch.argv.splice(..0, ["/bin/sh", "-c", &line, "sh"].map(Into::into));
    Ok(())
}

/// The login in use for each provider.
fn read_database(file: &Path) -> rusqlite::Result<Value> {
    let mut logins = json!({});
    if !file.exists() {
        return Ok(logins);
    }
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // A database that only V1 has used holds no logins.
    if !database.column_exists(None, "credential", "integration_id")? {
        return Ok(logins);
    }
    let mut query = database.prepare("SELECT integration_id, value FROM credential WHERE integration_id IS NOT NULL ORDER BY active, time_updated")?;
    for row in
        query.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?
    {
        let (id, value) = row?;
        // The logins of MCP servers are kept here too.
        if let Some(value) =
            serde_json::from_str::<Value>(&value).ok().filter(|_| !id.starts_with("mcp"))
        {
            set(&mut logins, &[&id], value);
        }
    }
    Ok(logins)
}

/// V2's ChatGPT login.
#[derive(Debug)]
struct DatabaseStore(PathBuf);

impl DatabaseStore {
    fn load(&self) -> io::Result<Value> {
        Ok(read_database(&self.0).map_err(io::Error::other)?["openai"].take())
    }
}

impl TokenStore for DatabaseStore {
    fn lock(&self) -> io::Result<Box<dyn Send>> {
        JsonStore::lock_folder_of(&self.0)
    }

    fn read(&self) -> io::Result<Tokens> {
        IN_DATABASE.read(&self.load()?)
    }

    fn write(&self, tokens: &Tokens) -> io::Result<()> {
        let mut login = self.load()?;
        IN_DATABASE.write(&mut login, tokens);
        let update = "UPDATE credential SET value = ?1 WHERE id = \
            (SELECT id FROM credential WHERE integration_id = 'openai' ORDER BY active DESC, time_updated DESC LIMIT 1)";
        Connection::open(&self.0)
            .and_then(|database| database.execute(update, [login.to_string()]))
            .map(drop)
            .map_err(io::Error::other)
    }
}
