# shellcheck shell=sh
from_sibling() {
  printf 'from another file'
}
