#!/bin/sh
exec sh "$(dirname "$0")/../dotnet/prepare.sh"
