# shellcheck shell=bash
# What the scripts in this folder share.

fail() {
  printf 'error: %s\nhelp: %s\n' "$1" "$2" >&2
  exit 1
}

# Root's tools live outside its home, where the tests' unprivileged user can read them.
if ((EUID == 0)); then
  : "${TOPROPE_TOOLS:=/var/tmp/toprope-tools}"
else
  : "${TOPROPE_TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/toprope-tools}"
fi
export TOPROPE_TOOLS
# Debian packages that were unpacked without root. See scripts/with-unpacked.
export UNPACKED=$TOPROPE_TOOLS/debian

# Takes the options of `unshare`.
require_namespaces() {
  unshare "$@" true ||
    fail "cannot create the namespaces that the tests run in" \
      "on Ubuntu, \`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\` allows them until the next boot; elsewhere, \`cargo run -- doctor\` says how"
}

# Prints the folders of the user's own Rust and Node, one a line.
toolchain_folders() {
  local name found
  for name in cargo node; do
    if found=$(type -P "$name") && [[ $found != /usr/* && $found != /bin/* ]]; then echo "${found%/*}"; fi
  done
}

# Prints the PATH that the tests get. Debian keeps PostgreSQL's server programs in a folder of their own.
test_path() {
  local postgres=(/usr/lib/postgresql/*/bin)
  echo "$TOPROPE_TOOLS/bin:$(toolchain_folders | tr '\n' :)/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin${postgres[0]:+:${postgres[0]}}"
}
