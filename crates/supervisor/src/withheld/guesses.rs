//! What a failed command may have lacked, where its complaints name nothing.

use std::fs;
use std::path::{Path, PathBuf};

use toprope_core::ActionKind;

use super::{Finding, Inquiry};

/// What programs say when a device is missing, and how its files' names begin.
const DEVICES: [(&str, &[&str]); 3] = [
    ("cuda|nvidia|nvml", &["nvidia"]),
    ("rocm|hip gpu|hip device", &["kfd", "dri"]),
    ("kvm", &["kvm"]),
];
const UNCONFIGURED: &str = "config|setting|log in|login|logged|authenticat|credential|api key";
/// A client without them looks for its server in the default place, and names only that.
const ADDRESSES: &str =
    "DATABASE_URL PGHOST PGPORT PGUSER PGDATABASE MYSQL_HOST MYSQL_TCP_PORT REDIS_URL";
/// They work without their settings, or have them in another form.
const SETTLED: &str = "sh bash zsh fish git toprope";

impl Inquiry<'_> {
    pub(super) fn guesses(&self) -> Vec<Finding> {
        let guesses = self
            .devices()
            .chain(self.settings())
            .chain(self.files_of_variables())
            .chain(self.addresses());
        guesses
            .map(|it| Finding { what: format!("perhaps the cause: {}", it.what), ..it })
            .collect()
    }

    fn devices(&self) -> impl Iterator<Item = Finding> {
        let wanted =
            DEVICES.iter().filter(|(phrases, _)| self.complaints.saying(phrases).next().is_some());
        wanted.filter_map(|(_, names)| {
            let all = fs::read_dir("/dev").ok()?.flatten();
            let fitting = all.filter(|it| {
                names.iter().any(|name| it.file_name().to_string_lossy().starts_with(name))
            });
            let mut paths: Vec<_> =
                fitting.map(|it| it.path()).filter(|path| self.is_absent(path)).collect();
            paths.sort();
            (!paths.is_empty()).then(|| self.special("device", &paths))
        })
    }

    /// Those of the programs that the command or the complaint names.
    fn settings(&self) -> Vec<Finding> {
        let Some(complaint) = self.complaints.saying(UNCONFIGURED).next() else {
            return Vec::new();
        };
        let words = self
            .ended
            .command
            .split([' ', '\n', ';', '&', '|', '(', '\'', '"'])
            .chain(complaint.pieces());
        let names = words.filter_map(|word| Path::new(word).file_name()?.to_str());
        let places =
            names.filter(|name| !SETTLED.split(' ').any(|known| known == *name)).flat_map(|name| {
                let places = [format!(".config/{name}"), format!(".{name}"), format!(".{name}rc")];
                let places = places.into_iter().map(|place| self.session.dirs.home.join(place));
                places.filter(move |place| self.is_absent(place) && which::which(name).is_ok())
            });
        places
            .map(|it| self.secret(&it).unwrap_or_else(|| self.absent(&it, &it, ActionKind::Read)))
            .collect()
    }

    fn addresses(&self) -> Vec<Finding> {
        self.not_passed(
            self.complaints.saying("connect").take(1).flat_map(|_| ADDRESSES.split(' ')),
        )
    }

    /// A library that loads `.env` says nothing if there is none.
    fn files_of_variables(&self) -> Vec<Finding> {
        let is_variable = |word: &str| word.contains('_') && !word.contains(char::is_lowercase);
        if !self.said_to_lack().any(|word| is_variable(word) && !self.sandbox.has_variable(word)) {
            return Vec::new();
        }
        let holds_variables = |file: &&PathBuf| file.to_string_lossy().contains(".env");
        self.session
            .withheld()
            .iter()
            .filter(holds_variables)
            .filter_map(|file| self.left_out(file))
            .collect()
    }
}
