# shellcheck shell=bash
# What the scripts share.

missing=()

# Where scripts/install-languages puts .NET, which Debian lacks.
DOTNET_PREFIX=$(realpath --canonicalize-missing "$(dirname "${BASH_SOURCE[0]}")/../target/dotnet")
PATH=$DOTNET_PREFIX/lib/dotnet:$PATH

# need WHAT COMMAND...: notes WHAT as missing unless COMMAND succeeds.
need() {
  "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

need_toolchains() {
  need "cargo (from rustup)" cargo --version
  need "a C compiler (Debian: gcc)" cc --version
  need "a C++ compiler, for Kafka's library (Debian: g++)" c++ --version
  need "make" make --version
  need "Perl, to build OpenSSL (Debian: perl)" perl -MFindBin -e1
  need "Python 3.11 or later, as python3" python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'
  need "Python's venv (Debian: python3-venv)" python3 -c 'import ensurepip, venv'
  need "Node.js 18 or later, as node" node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)'
  need "npm" npm --version
  need "Go 1.24 or later" env GOTOOLCHAIN=local go -C tests/apps list ./...
}

stop_if_anything_is_missing() {
  if ((${#missing[@]})); then
    echo "$0 needs these, and cannot find them:" >&2
    printf '  %s\n' "${missing[@]}" >&2
    exit 1
  fi
}

step() {
  echo "==> $*" >&2
  "$@"
}

# unpack_debian_package NAME FOLDER: puts its files in FOLDER/NAME. It is not installed, so no service starts.
unpack_debian_package() (
  mkdir -p "$2"
  cd "$2" || exit
  rm -rf "$1" "$1.partial" "$1"_*.deb
  apt-get -qq update
  apt-get -qq -o APT::Sandbox::User=root download "$1"
  dpkg-deb -x "$1"_*.deb "$1.partial"
  mv "$1.partial" "$1"
)

install_docker_registry() {
  export DOCKER_REGISTRY=$PWD/target/debian/docker-registry/usr/bin/docker-registry
  [[ -x $DOCKER_REGISTRY ]] || step unpack_debian_package docker-registry target/debian
}

install_prometheus() {
  export PROMETHEUS_DIR=$PWD/target/debian/prometheus/usr/bin
  [[ -x $PROMETHEUS_DIR/prometheus ]] || step unpack_debian_package prometheus target/debian
}

install_pebble() {
  export PEBBLE_DIR=$PWD/target/debian/pebble/usr/bin
  [[ -x $PEBBLE_DIR/pebble ]] || step unpack_debian_package pebble target/debian
}

install_chromium() {
  command -v chromium >/dev/null ||
    DEBIAN_FRONTEND=noninteractive step apt-get install --quiet --yes --no-install-recommends chromium fonts-dejavu-core
}

# Sets WEED to an S3 server's program.
install_seaweedfs() {
  export WEED=${WEED:-$PWD/target/seaweedfs/bin/weed}
  [[ -x $WEED ]] ||
    step micromamba create --yes --quiet --prefix "$PWD/target/seaweedfs" --override-channels --channel conda-forge seaweedfs
}

# make_venv FOLDER REQUIREMENTS...: makes it anew only if Python or a pin has changed.
make_venv() {
  local folder=$1 wanted file
  wanted=$(python3 -c 'import sys; print(sys.executable, sys.version)' && pwd && cat "${@:2}")
  if [[ -f $folder/made-from && $(<"$folder/made-from") == "$wanted" ]]; then
    return
  fi
  step python3 -m venv --clear "$folder"
  for file in "${@:2}"; do
    step "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$file"
  done
  echo "$wanted" >"$folder/made-from"
}

# copy_libraries ROOT PROGRAM...: puts the shared libraries that these need under ROOT, at their own paths.
copy_libraries() {
  # ldd fails on a static program, which needs none.
  { ldd "${@:2}" 2>/dev/null | grep -oP '\s\K/\S+(?= \(0x)' || true; } |
    sort -u | xargs --no-run-if-empty cp --dereference --parents --target-directory "$1"
}
