# shellcheck shell=bash
# Installing programs into the user's cache.

# cached NAME INSTALLER: prints the cache's NAME/bin, first running `INSTALLER PREFIX` if it is missing.
# NAME is a link made last, so an interrupted or concurrent install is never taken for a whole one.
cached() {
  local cache=${OWNERSTAMP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ownerstamp}
  cache=$(realpath -m "$cache")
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

# Prints the first conda client on PATH, if any.
conda_client() { type -P micromamba || type -P mamba || type -P conda || true; }

# conda_install PREFIX PACKAGE...
conda_install() {
  "$(conda_client)" create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

architecture() {
  case $(uname -sm) in
    'Linux x86_64') echo amd64 ;;
    'Linux aarch64') echo arm64 ;;
    *) die "the control plane is released for Linux on x86_64 and aarch64, not for $(uname -sm)" ;;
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
  fetch "$url" --output "$file"
  actual=$(sha256sum <"$file")
  [[ ${actual%% *} == "$expected" ]] || die "wrong checksum for $url: expected $expected, got ${actual%% *}"
}

# download_member URL SUMS_URL FOLDER/FILE DESTINATION: one file out of a .tar.gz.
download_member() {
  local archive=$4/archive.tar.gz
  download "$1" "$2" "$archive"
  tar --extract --gzip --no-same-owner --file "$archive" --directory "$4" --strip-components 1 "$3"
  rm "$archive"
}
