//! Git's side of a remote, in the protocol of `gitremote-helpers(7)`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::{Command, ExitCode, Stdio};

use toprope_core::text::{printable, printable_lines};

use super::{UPLOAD_PACK, call, path, resolve};
use crate::protocol::{Depth, Force, Listing, PushOptions, Pushed, RemoteName, ShimRequest, Wish};
use crate::{Error, Result};

struct Helper {
    remote: RemoteName,
    depth: Depth,
    /// More options for `git fetch-pack`.
    receiving: Vec<String>,
    pushing: PushOptions,
    /// What `--force-with-lease` expects of each ref.
    leases: BTreeMap<String, Option<String>>,
}

pub(super) fn run(arguments: &[String]) -> Result<ExitCode> {
    let [name, url] = arguments else {
        return Err(Error::Refused(
            "git runs this program for a remote\nhelp: use `git fetch` or `git push`".into(),
        ));
    };
    let remote = RemoteName { name: name.clone(), url: url.clone() };
    let mut helper = Helper {
        remote,
        depth: Depth::default(),
        receiving: Vec::new(),
        pushing: PushOptions::default(),
        leases: BTreeMap::new(),
    };
    let (mut fetches, mut pushes) = (Vec::new(), Vec::new());
    for line in io::stdin().lines() {
        let line = line?;
        let (command, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let answer = match command {
            "capabilities" => "fetch\npush\noption\n\n".into(),
            "option" => helper.option(rest).into(),
            "list" => helper.list(rest == "for-push")?,
            "fetch" | "push" => {
                if command == "fetch" { &mut fetches } else { &mut pushes }.push(rest.to_owned());
                continue;
            }
            "" if !fetches.is_empty() => helper.fetch(&std::mem::take(&mut fetches))?,
            "" if !pushes.is_empty() => helper.push(&std::mem::take(&mut pushes))?,
            _ => break,
        };
        io::stdout().write_all(answer.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Helper {
    fn option(&mut self, line: &str) -> &'static str {
        let (name, value) = line.split_once(' ').unwrap_or((line, "true"));
        let (value, on) = (unquoted(value), value == "true");
        match name {
            "depth" => self.depth.commits = value.parse().ok().filter(|commits| *commits > 0),
            "deepen-relative" => self.depth.relative = on,
            "deepen-since" => self.depth.since = Some(value),
            "deepen-not" => self.depth.excluding.push(value),
            "filter" => self.receiving.push(format!("--filter={value}")),
            "from-promisor" | "refetch" | "update-shallow" => {
                self.receiving.push(format!("--{name}"))
            }
            "atomic" => self.pushing.atomic = on,
            "dry-run" => self.pushing.dry_run = on,
            "push-option" => self.pushing.for_server.push(value),
            "cas" => {
                let (name, id) = value.split_once(':').unwrap_or((&value, ""));
                self.leases
                    .insert(name.into(), id.contains(|digit| digit != '0').then(|| id.into()));
            }
            // Git has checked this itself by now.
            "force-if-includes" => {}
            _ => return "unsupported\n",
        }
        "ok\n"
    }

    fn list(&self, for_push: bool) -> Result<String> {
        let Listing { head, mut refs } =
            call(&ShimRequest::List { remote: self.remote.clone(), for_push })?;
        if for_push {
            refs.retain(|name, _| name.starts_with("refs/") && !name.ends_with("^{}"));
        } else if let Some((id, branch)) = refs.get_mut("HEAD").zip(head) {
            *id = format!("@{branch}");
        }
        // Git looks for a tag's commit on the line after the tag.
        let mut refs: Vec<_> = refs.iter().collect();
        refs.sort_by_key(|(name, _)| name.trim_end_matches("^{}"));
        Ok(refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect::<String>() + "\n")
    }

    /// Each line is `ID NAME`. The supervisor brings them to its mirror, and git takes them from there.
    fn fetch(&self, lines: &[String]) -> Result<String> {
        let (ids, names): (Vec<_>, Vec<_>) = lines
            .iter()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, name)| (id, name.to_owned()))
            .unzip();
        call::<()>(&ShimRequest::Fetch {
            remote: self.remote.clone(),
            names,
            depth: self.depth.clone(),
        })?;
        let mut receiver = Command::new("git")
            .args([
                "-c",
                "protocol.version=2",
                "-c",
                "protocol.file.allow=always",
                "fetch-pack",
                "--quiet",
                "--no-progress",
                "--thin",
                "--stdin",
            ])
            .arg(format!("--upload-pack={}", path(UPLOAD_PACK)))
            .args(self.depth.commits.map(|commits| format!("--depth={commits}")))
            .args(self.depth.relative.then_some("--deepen-relative"))
            .args(self.depth.boundary_options())
            .args(&self.receiving)
            .arg("mirror")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()?;
        let wanted: std::collections::BTreeSet<_> =
            ids.into_iter().map(|id| format!("{id}\n")).collect();
        receiver
            .stdin
            .take()
            .map(|mut input| input.write_all(wanted.into_iter().collect::<String>().as_bytes()))
            .transpose()?;
        match receiver.wait()?.success() {
            true => Ok("\n".into()),
            false => {
                Err(Error::Refused("the fetched commits did not arrive\nhelp: fetch again".into()))
            }
        }
    }

    /// Each line is `[+]SOURCE:NAME`.
    fn push(&self, lines: &[String]) -> Result<String> {
        let mut wishes = Vec::new();
        for line in lines {
            let (source, name) = line
                .trim_start_matches('+')
                .rsplit_once(':')
                .ok_or_else(|| Error::BadName(line.clone()))?;
            let force = match self.leases.get(name) {
                _ if line.starts_with('+') => Force::Yes,
                Some(expected) => Force::IfAt(expected.clone()),
                None => Force::No,
            };
            wishes.push(Wish {
                name: name.into(),
                new: (!source.is_empty()).then(|| resolve(source)).transpose()?,
                force,
            });
        }
        let request = ShimRequest::Push {
            remote: self.remote.clone(),
            wishes: wishes.clone(),
            options: self.pushing.clone(),
        };
        let Pushed { rejected, messages } = call(&request)?;
        eprint!("{}", printable_lines(&messages));
        let status = |Wish { name, .. }: &Wish| match rejected.get(name) {
            Some(why) => format!("error {name} {}\n", printable(why)),
            None => format!("ok {name}\n"),
        };
        Ok(wishes.iter().map(status).collect::<String>() + "\n")
    }
}

/// Undoes git's quoting, which is C's.
fn unquoted(value: &str) -> String {
    gix_quote::ansi_c::undo(value.into())
        .map_or_else(|_| value.into(), |(text, _)| text.to_string())
}
