#!/bin/sh
set -eu
# shellcheck source=sibling.sh
# shellcheck source-path=SCRIPTDIR source=sibling.sh
. "$(dirname "$0")/sibling.sh"

decode() {
  printf '%b' "$(printf %s "$1" | sed 's/+/ /g; s/%/\\x/g')"
}

json_field() {
  printf '%s\n' "$body" | sed -n "s/.*\"$1\": *\\($2\\).*/\\1/p"
}

case ${HTTP_EVENT_TYPE:-} in
  echo) cat ;;
  greet) printf 'Grüße, %s ✓' "$(cat)" ;;
  json)
    body=$(tr -d '\n')
    sum=$(json_field numbers '[^]]*' | tr , + | tr -d '[')
    # shellcheck disable=SC2004
    printf '{"name": %s, "sum": %d}' "$(json_field name '"[^,]*"')" $(($sum))
    ;;
  method) printf %s "$REQUEST_METHOD" ;;
  header) printf %s "$HTTP_X_NOTE" ;;
  query) decode "$(printf '%s\n' "$QUERY_STRING" | tr '&' '\n' | sed -n 's/^q=//p')" ;;
  path) printf %s "$HTTP_X_FISSION_PARAMS_ID" ;;
  status) printf teapot ;;
  throw) echo "thrown on purpose" >&2 && exit 1 ;;
  hang) sleep 3600 ;;
  log)
    body=$(cat)
    printf 'out %s\nerr %s\n' "$body" "$body" >&2
    printf logged
    ;;
  file) cat "$(cat)" ;;
  variable) printf %s "$(name=$(cat) && env | sed -n "s/^$name=//p")" ;;
  sibling) from_sibling ;;
  dependency) greeting ;;
esac
