#!/bin/sh
# The default build: the source, with the modules of its cpanfile in local/. Arguments go to cpanm.
set -eu

install_modules() {
  if [ -f cpanfile.snapshot ]; then
    perl "$HEARTH_SOURCE/snapshot-index.pl" cpanfile.snapshot >"${TMPDIR:-/tmp}/index.txt"
    set -- --mirror-index "${TMPDIR:-/tmp}/index.txt" "$@"
  fi
  if [ -d vendor/cache/authors ]; then
    set -- --from "file://$PWD/vendor/cache" "$@"
  fi
  if ! cpanm --installdeps --local-lib-contained local --notest --no-interactive --no-man-pages "$@" .; then
    # The compiler's messages are only there.
    sed -n '/^--> Working on/,$p' "$HOME/.cpanm/build.log" | tail -n 25 >&2
    exit 1
  fi
}

# A hash of all that decides what is installed.
modules_key() {
  {
    echo "$* ${PERL_CPANM_OPT:-}"
    perl -V:version -V:archname -V:config_args
    find . -type f \( -path './cpanfile*' -o -path './vendor/cache/*' \) -exec sha256sum {} + | sort
  } | sha256sum | cut -d ' ' -f 1
}

# cpanm has no cache of its own, so its whole result is kept. It still runs, and adds what the system has since lost.
install_through_cache() {
  kept=$CACHE_DIR/local-$(modules_key "$@").tar
  if [ -f "$kept" ]; then
    echo "using the modules of an earlier build"
    tar -xf "$kept"
  fi
  install_modules "$@"
  if [ ! -f "$kept" ] && [ -d local ]; then
    mkdir -p "$CACHE_DIR"
    partial=$(mktemp "$kept.XXXXXX")
    tar -cf "$partial" local
    mv "$partial" "$kept"
  fi
}

# Compiles a function as the worker will. BEGIN blocks and `use` run, and may need what only an instance has,
# so nothing but a fault in the text fails the build.
check_syntax() {
  said=$(perl -Ilib -Ilocal/lib/perl5 -I. -M'Dancer2 (); { use Dancer2 }' -c -- "$1" 2>&1 </dev/null) && return
  case $said in
    *'syntax error at '* | *' had compilation errors'* | *"Can't find string terminator"*)
      printf '%s\n' "$said" >&2
      exit 1
      ;;
    *) printf '%s\n' "$1 is not checked until it loads: $said" | head -n 1 | sed 's/ (@INC [^)]*)//' ;;
  esac
}

# Other files may compile only after the one that requires them.
check_functions() {
  find . \( -path ./local -o -path ./vendor -o -path ./t -o -path ./xt \) -prune -o -type f -name '*.p[lm]' -print |
    while IFS= read -r file; do
      if perl -0777 -e '$_ = <STDIN>; s/^=[a-z].*?(^=cut|\z)//msg; exit !/^(return\s+)?sub\s*[({]/m' <"$file"; then
        check_syntax "${file#./}"
      fi
    done
}

if [ -d "$SRC_PKG" ]; then
  cd "$SRC_PKG"
  if [ ! -f cpanfile ]; then
    echo "there is no cpanfile, so nothing is installed"
  elif ! command -v cpanm >/dev/null; then
    echo "cpanm is missing; install it (Debian: apt install cpanminus make)" >&2
    exit 1
  elif [ -e local ]; then
    install_modules "$@"
  else
    install_through_cache "$@"
  fi
  check_functions
else
  cd "$(dirname "$SRC_PKG")"
  check_syntax "$(basename "$SRC_PKG")"
fi
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
