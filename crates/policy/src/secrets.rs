//! Files that hold secrets by their name or their place.

use std::path::Path;

use toprope_core::pattern::wildcard_matches;

/// Names of files, anywhere. A folder of such a name is something else, as a Python `.env` is.
const NAMES: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    "*.env",
    ".dev.vars",
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".pgpass",
    ".my.cnf",
    ".pypirc",
    ".vault-token",
    ".vault_pass*",
    ".htpasswd",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.key",
    "*.pem",
    "*.p12",
    "*.pfx",
    "*.ppk",
    "*.jks",
    "*.kdbx",
    "*.tfstate",
    "*.tfstate.backup",
    "credentials.json",
    ".credentials.json",
    "client_secret*.json",
    "service-account*.json",
    "service_account*.json",
    "serviceaccount*.json",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "kubeconfig",
];

/// Names that look like those, and are made to be shared.
const SHARED: &[&str] = &[
    "*example*",
    "*sample*",
    "*template*",
    "*.tmpl",
    "*.tpl",
    "*.dist",
    "*.defaults",
    "*.schema",
    "*.pub",
    "*.md",
    "*.ts",
    "*.js",
    "*.py",
    "*public*",
    "*.pub.pem",
    "ca.pem",
    "ca-*.pem",
    "*cert.pem",
    "*certs.pem",
    "*certificate*.pem",
    "*chain.pem",
    "*bundle.pem",
    "*.crt.pem",
    "known_hosts",
];

/// Files and folders in a home folder.
const IN_HOME: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".password-store",
    ".npmrc",
    ".yarnrc.yml",
    ".s3cfg",
    ".boto",
    ".terraformrc",
    ".bash_history",
    ".zsh_history",
    ".psql_history",
    ".mysql_history",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".composer/auth.json",
    ".terraform.d/credentials.tfrc.json",
    ".pulumi/credentials.json",
    ".fly/config.yml",
    ".config/gh/hosts.yml",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/op",
    ".config/doctl",
    ".config/rclone",
    ".config/sops",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".local/share/keyrings",
    ".cache/huggingface/token",
    "Library/Keychains",
    ".claude.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".local/share/opencode/auth.json",
];

const IN_SYSTEM: &[&str] = &[
    "/etc/shadow*",
    "/etc/gshadow*",
    "/etc/ssh/ssh_host_*_key",
    "/etc/ssl/private",
    "/proc/*/environ",
    "/run/secrets",
    "/var/run/secrets",
];

/// Where programs keep secrets in a home folder.
pub fn secret_places(home: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    IN_HOME.iter().chain(&[".netrc", ".git-credentials", ".pgpass"]).map(|place| home.join(place))
}

/// The secret file or folder that `path` is, or is in.
pub(crate) fn secret_at<'a>(path: &'a Path, is_dir: bool, home: &Path) -> Option<&'a Path> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let fits = |patterns: &[&str]| patterns.iter().any(|pattern| wildcard_matches(pattern, &name));
    let place = path.ancestors().find(|place| is_secret_place(place, home));
    match place {
        Some(_) if name.ends_with(".pub") || name == "known_hosts" => None,
        Some(place) => Some(place),
        // `.env*` as a shell's glob is spelled out, since the file may not be there to expand to.
        None => (!is_dir
            && (name == ".env*" || fits(NAMES))
            && !fits(SHARED)
            && !path.starts_with("/etc/ssl/certs"))
        .then_some(path),
    }
}

/// The files and folders of a home folder that hold secrets.
pub fn secrets_in_home() -> &'static [&'static str] {
    IN_HOME
}

/// Whether reading all that is below `folder` would take in a home's secrets.
pub(crate) fn holds_secrets(folder: &Path, home: &Path) -> bool {
    home.starts_with(folder)
        || folder.strip_prefix(home).is_ok_and(|rest| {
            IN_HOME
                .iter()
                .any(|secret| Path::new(secret).starts_with(rest) && rest != Path::new(".cache"))
        })
}

fn is_secret_place(place: &Path, home: &Path) -> bool {
    let Some(text) = place.to_str() else { return false };
    let others = || {
        text.strip_prefix("/root/")
            .or_else(|| Some(text.strip_prefix("/home/")?.split_once('/')?.1))
    };
    let in_home = place.strip_prefix(home).ok().and_then(Path::to_str).or_else(others);
    in_home.is_some_and(|rest| IN_HOME.contains(&rest))
        || IN_SYSTEM.iter().any(|pattern| wildcard_matches(pattern, text))
}
