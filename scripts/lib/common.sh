# shellcheck shell=bash
# What every script starts with: strict mode, messages, `need` and `build`.

set -euo pipefail

# shellcheck source=scripts/lib/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
source "$root/scripts/lib/fetch.sh"
source "$root/scripts/lib/deps.sh"

# nproc obeys OMP_NUM_THREADS, which people set for other reasons.
cores=$(env -u OMP_NUM_THREADS nproc)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^$/s/^# \?//p' "$0"; }

bad_usage() {
  usage >&2
  exit 2
}

# take_no_arguments ARGUMENT...: answers --help, and rejects anything else.
take_no_arguments() {
  case ${1-} in
    '') ;;
    -h | --help) usage && exit ;;
    *) bad_usage ;;
  esac
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  return 1
}

# configure NAME OPTION...: sets up build/NAME, or brings its options up to date.
configure() {
  local folder=$root/build/$1
  local options=(--prefix="$folder/install" -Dtoolkit_include="$deps/include" "${@:2}")
  if [[ -f $folder/build.ninja ]]; then
    quietly meson configure "$folder" "${options[@]}"
  else
    rm -rf "$folder"
    quietly meson setup "$folder" "$root" "${options[@]}"
  fi
}

# build NAME OPTION...: builds in build/NAME and installs, by default into build/NAME/install.
build() {
  local folder=$root/build/$1
  say "Building in build/$1"
  configure "$@" &&
    ninja -C "$folder" -j "$cores" &&
    rm -rf "$folder/install" &&
    quietly meson install -C "$folder" --no-rebuild
}
