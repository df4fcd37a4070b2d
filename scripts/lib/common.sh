# shellcheck shell=bash
# What every script needs.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
readonly root

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the comment that opens the running script.
usage() {
  local line
  while IFS= read -r line && [[ $line == '#'* ]]; do
    [[ $line == '#!'* ]] || echo "${line:2}"
  done <"$0"
}

bad_usage() {
  usage >&2
  exit 2
}

# need PROGRAM...
need() {
  local program
  for program; do
    type -P "$program" >/dev/null || die "$program is needed, and is not on PATH"
  done
}

# await WHAT COMMAND...: repeats COMMAND until it succeeds. The deadline suits a loaded machine.
await() {
  local what=$1 deadline=$((SECONDS + 240))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || die "timed out waiting for $what"
    sleep 0.2
  done
}

# claim_folder FOLDER: makes it, for this user alone. It is deleted later, so it must hold nothing yet.
claim_folder() {
  [[ ! -e $1 || (-d $1 && -z $(ls -A "$1")) ]] || die "$1 is not an empty folder"
  [[ $1 != *[\"\\$'\n']* ]] || die "the folder's path cannot hold a quote, a backslash or a line break"
  mkdir -p "$1"
  chmod 700 "$1"
}

# Nothing in a test cluster goes through a proxy, and nothing may be aimed at the user's own cluster.
forget_other_clusters() { unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY "${!HELM_@}"; }

# Prints the folder of Cargo's build products.
cargo_target() { echo "${CARGO_TARGET_DIR:-$root/target}"; }
