//! Files, folders, devices and sockets that a command names and could not use.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use toprope_core::pattern::{normalize, wildcard_matches};
use toprope_core::{Action, ActionKind, Attempt, Caller, Effect, Layer, Profile, Referee};

use super::complaints::Complaint;
use super::{Finding, Inquiry, opened_by, permissions_line, sandbox_line};

const READ_ONLY: &str = "read-only file system|erofs";
const WRITING: &str = "write |write:|writing|creat|mkdir|touch|save |saving";
/// Folders of many programs' files. To open one is never the advice.
const SHARED: &str = "~/.config ~/.cache ~/.local/share ~/.local/state /tmp /var/tmp /var/lib /var/log /var/run \
    /run /dev/shm /etc /usr /opt /home /mnt /media /srv";

/// The sockets of the desktop, the system and container engines. Many programs try them in passing, and
/// to open one would let the session run anything on the host.
const HOST_CONTROL: &str =
    "*/run/user/* *dbus* *systemd* */.X11-unix* *docker*.sock *podman* *containerd* */tmux-*";

impl Inquiry<'_> {
    pub(super) fn paths(&self) -> Vec<Finding> {
        let (policy, project) = (self.session.policy(), &self.session.opened.project);
        let mut found = Vec::new();
        for complaint in self.complaints.iter() {
            let withheld = self.session.withheld();
            // The program that complains cannot be written either, and that is not the trouble.
            let is_speaker =
                |piece: &&str| complaint.says(READ_ONLY) && complaint.speaker() == Some(piece);
            for piece in complaint.pieces().into_iter().filter(|piece| !is_speaker(piece)) {
                let path = normalize(&policy.absolute(piece.as_ref(), self.ended.cwd));
                // A script may have changed its folder.
                let is_named = |file: &&PathBuf| {
                    file.ends_with(piece.trim_start_matches("./")) && piece != "./"
                        || path.starts_with(project.join(file))
                };
                found.extend(match withheld.iter().find(is_named) {
                    Some(file) => self.left_out(file),
                    None if path.starts_with(project) => self.held_in_project(&path, complaint),
                    None => self.outside(&path, complaint),
                });
            }
        }
        found
    }

    /// For a file of the project that the session lacks.
    pub(super) fn left_out(&self, file: &Path) -> Option<Finding> {
        let rule = Action::new(ActionKind::Read, format!("/{}", file.display()));
        self.hidden(&self.session.opened.project.join(file), &permissions_line(&[rule]))
    }

    /// `line` opens the path if it is hidden as a known secret, and not by a rule.
    fn hidden(&self, path: &Path, line: &str) -> Option<Finding> {
        let (denial, shown) = (self.session.policy().hides(path, path.is_dir())?, self.shown(path));
        Some(match denial.layer {
            Layer::Profile => Finding {
                what: format!("`{shown}` is withheld, since it holds secrets"),
                help: format!(
                    "{}, secrets and all; `[[credentials]]` lends one without showing it",
                    opened_by(line)
                ),
            },
            _ => by_rule(format!("`{shown}` is withheld"), &denial.cite()),
        })
    }

    fn held_in_project(&self, path: &Path, complaint: &Complaint) -> Option<Finding> {
        if !complaint.says(READ_ONLY) {
            return None;
        }
        if self.session.policy().profile() == Profile::Observer {
            let what = "the project is read-only to an observer".into();
            return Some(Finding { what, help: "run with `--profile guided`".into() });
        }
        let edit = Action::new(ActionKind::Edit, path.to_string_lossy());
        let decision = self.session.decide(&Attempt::new(edit, Caller::Unknown));
        (decision.effect == Effect::Deny
            && path.parent()?.exists()
            && decision.rule.starts_with("protected"))
        .then(|| by_rule(format!("`{}` is read-only", self.shown(path)), &decision.cite()))
    }

    fn outside(&self, path: &Path, complaint: &Complaint) -> Option<Finding> {
        let dirs = &self.session.dirs;
        if [Path::new("/proc"), &dirs.state, &dirs.config].iter().any(|own| path.starts_with(own))
            || !path.is_file()
                && HOST_CONTROL.split(' ').any(|it| wildcard_matches(it, &path.to_string_lossy()))
        {
            return None;
        }
        let (on_host, inside) = (fs::metadata(path).ok(), self.inside(path));
        // A piece of a sentence that begins with a path.
        if on_host.is_none() && path.file_name()?.to_str()?.contains(' ') {
            return None;
        }
        let is_copy = |(on_host, inside): (&Metadata, &Metadata)| {
            inside.mode() & 0o777 == 0o444 && on_host.mode() != inside.mode()
        };
        if on_host.as_ref().zip(inside.as_ref()).is_some_and(is_copy) {
            let shown = self.shown(path);
            return Some(Finding {
                what: format!("`{shown}` is a read-only stand-in in the session, without secrets"),
                help: format!("change `{shown}` outside"),
            });
        }
        if complaint.says(READ_ONLY) {
            return self.read_only(path);
        }
        let Some(on_host) = on_host else {
            // Outside, the file could have been made, though not read. A shell does not say which it tried.
            if !complaint.says(WRITING) && !self.ended.command.replace("2>", "").contains('>') {
                return None;
            }
            let folder =
                path.parent().filter(|folder| self.is_absent(folder) && !self.is_wide(folder))?;
            rustix::fs::access(folder, Access::WRITE_OK).ok()?;
            return self
                .secret(folder)
                .or_else(|| Some(self.absent(folder, folder, ActionKind::Edit)));
        };
        // A mask has no permissions.
        if inside.as_ref().is_some_and(|inside| inside.mode() & 0o444 != 0) || self.is_wide(path) {
            return None;
        }
        if let Some(secret) = self.secret(path) {
            return Some(secret);
        }
        match on_host.file_type() {
            _ if inside.is_some() => None,
            kind if kind.is_socket() => {
                self.ended.failed.then(|| self.special("socket", &[path.into()]))
            }
            kind if kind.is_char_device() || kind.is_block_device() => {
                Some(self.special("device", &[path.into()]))
            }
            kind => {
                let folder = path
                    .parent()
                    .filter(|it| !kind.is_dir() && self.is_absent(it) && !self.is_wide(it));
                let access =
                    if complaint.says(WRITING) { ActionKind::Edit } else { ActionKind::Read };
                Some(self.absent(path, folder.unwrap_or(path), access))
            }
        }
    }

    fn read_only(&self, path: &Path) -> Option<Finding> {
        let shown = self.shown(path);
        let nearest = path.ancestors().find(|above| above.exists())?;
        rustix::fs::access(nearest, Access::WRITE_OK).ok()?;
        let help = match self.is_wide(nearest) {
            true => format!(
                "make `{shown}` outside; then {}",
                opened_by(&sandbox_line("write", std::slice::from_ref(&shown)))
            ),
            false => self.opening(nearest, ActionKind::Edit),
        };
        Some(Finding { what: format!("`{shown}` cannot be written in the session"), help })
    }

    pub(super) fn secret(&self, path: &Path) -> Option<Finding> {
        let place = self.session.hidden_paths().into_iter().find(|place| path.starts_with(place));
        let place = place.as_deref().unwrap_or(path);
        self.hidden(place, &sandbox_line("read", &[self.shown(place)]))
    }

    pub(super) fn absent(&self, path: &Path, to_open: &Path, access: ActionKind) -> Finding {
        Finding {
            what: format!("`{}` is on your machine, and not in the session", self.shown(path)),
            help: self.opening(to_open, access),
        }
    }

    /// For devices and sockets, which only the policy opens.
    pub(super) fn special(&self, kind: &str, paths: &[PathBuf]) -> Finding {
        let shown: Vec<_> = paths.iter().map(|path| self.shown(path)).collect();
        Finding {
            what: format!("the {kind} `{}` is not in the session", shown.join("`, `")),
            help: opened_by(&sandbox_line("write", &shown)),
        }
    }

    fn opening(&self, path: &Path, access: ActionKind) -> String {
        let key = if access == ActionKind::Edit { "write" } else { "read" };
        let (session, shown) = (self.session, self.shown(path));
        let line = sandbox_line(key, std::slice::from_ref(&shown));
        let grant = Action::new(access, path.to_string_lossy());
        let is_denied =
            session.decide(&Attempt::new(grant.clone(), Caller::Unknown)).effect == Effect::Deny;
        match is_denied || session.path_to_open(&grant, &session.hidden_paths()).is_none() {
            true => opened_by(&line),
            false => session.opened_by_either(&line, access, &shown),
        }
    }

    fn inside(&self, path: &Path) -> Option<Metadata> {
        fs::symlink_metadata(self.sandbox.host_path(path)).ok()
    }

    pub(super) fn is_absent(&self, path: &Path) -> bool {
        self.inside(path).is_none() && path.exists()
    }

    /// Whether a folder holds the project, or the files of many programs.
    fn is_wide(&self, folder: &Path) -> bool {
        let (policy, project) = (self.session.policy(), &self.session.opened.project);
        let shared = SHARED.split(' ').map(|shared| policy.absolute(shared.as_ref(), project));
        shared.chain([project.clone()]).any(|held| held.starts_with(folder))
    }

    pub(super) fn shown(&self, path: &Path) -> String {
        let in_home =
            || path.strip_prefix(&self.session.dirs.home).map(|rest| Path::new("~").join(rest));
        let short = path
            .strip_prefix(&self.session.opened.project)
            .map(Path::to_owned)
            .or_else(|_| in_home());
        short.as_deref().unwrap_or(path).display().to_string()
    }
}

fn by_rule(what: String, rule: &str) -> Finding {
    Finding { what, help: format!("the rule is {rule}") }
}
