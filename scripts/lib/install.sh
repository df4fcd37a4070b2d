# shellcheck shell=bash
# Finding programs, and installing them into the user's cache.

# on_path PROGRAM...: prints the folders of PATH that hold them, in PATH's order. It wants them all,
# since a lone kubectl, say, is often of another version.
on_path() {
  local program found folder folders prefix=''
  local -A wanted
  for program; do
    found=$(type -P "$program") || return
    wanted[$(realpath "${found%/*}")]=1
  done
  IFS=: read -ra folders <<<"$PATH"
  for folder in "${folders[@]}"; do
    folder=$(realpath -m "${folder:-.}")
    [[ -z ${wanted[$folder]:-} ]] || prefix+=:$folder
    wanted[$folder]=''
  done
  echo "${prefix#:}"
}

cache_folder() { realpath -m "${OWNERSTAMP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ownerstamp}"; }

# cached NAME INSTALLER: prints the cache's NAME/bin, first running `INSTALLER PREFIX` if it is missing.
# NAME is a link made last, so an interrupted or concurrent install is never taken for a whole one.
cached() {
  # The caller may be a command substitution, where a failure would not otherwise stop the install.
  set -e
  local cache
  cache=$(cache_folder)
  if [[ ! -d $cache/$1/bin ]]; then
    say "installing $1 into $cache"
    mkdir -p "$cache"
    staging=$(mktemp -d "$cache/.$1.XXXXXX")
    trap 'rm -rf "$staging"' EXIT
    "$2" "$staging/prefix" >&2
    [[ -d $cache/$1/bin ]] || ln -sfT "${staging##*/}/prefix" "$cache/$1"
    [[ $cache/$1 -ef $staging/prefix ]] || rm -rf "$staging"
    trap - EXIT
  fi
  echo "$cache/$1/bin"
}

conda_client() { type -P micromamba || type -P mamba || type -P conda; }

has_conda() { conda_client >/dev/null; }

# conda_install PREFIX PACKAGE...
conda_install() {
  "$(conda_client)" create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

# debian_unpack FOLDER PACKAGE...: their files alone, since installing a package starts its service.
debian_unpack() (
  need apt-get dpkg-deb
  mkdir -p "$1"
  cd "$1" || exit
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}" || exit
  for package in ./*.deb; do
    dpkg-deb --extract "$package" . && rm "$package" || exit
  done
)

architecture() {
  case $(uname -sm) in
    'Linux x86_64') echo amd64 ;;
    'Linux aarch64') echo arm64 ;;
    *) die "these programs are released for Linux on x86_64 and aarch64, not for $(uname -sm)" ;;
  esac
}

fetch() {
  curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 "$@" || die "cannot download $1"
}

# download URL SUMS_URL FILE. SUMS_URL holds a bare SHA-256, or `sha256sum` lines.
download() {
  local url=$1 sums_url=$2 file=$3 sums sum name expected='' actual
  sums=$(fetch "$sums_url")
  while read -r sum name; do
    name=${name#\*}
    [[ -z $sum || (-n $name && $name != "${url##*/}") ]] || expected=${sum,,}
  done <<<"${sums//$'\r'/}"
  [[ -n $expected ]] || die "$sums_url has no checksum for ${url##*/}"
  fetch "$url" --create-dirs --output "$file"
  actual=$(sha256sum <"$file")
  [[ ${actual%% *} == "$expected" ]] || die "wrong checksum for $url: expected $expected, got ${actual%% *}"
}

# unpack URL SUMS_URL DESTINATION FOLDER/FILE...: some files out of a .tar.gz.
unpack() {
  local archive=$3/archive.tar.gz
  download "$1" "$2" "$archive"
  tar --extract --gzip --no-same-owner --file "$archive" --directory "$3" --strip-components 1 "${@:4}"
  rm "$archive"
}
