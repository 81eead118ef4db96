#!/bin/sh
# The request's body is on standard input, and standard output is the reply.
set -eu

name=$(cat)
echo "$REQUEST_METHOD $REQUEST_URI" >&2
printf 'Hello, %s!\n' "${name:-world}"
