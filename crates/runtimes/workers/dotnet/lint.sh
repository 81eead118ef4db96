#!/bin/sh
# The formatter, and the compiler with the SDK's analyzers and every warning as an error.
set -eu

here=$PWD
root=$(dirname "$(readlink -f "$(command -v dotnet)")")
analyzers=$(find "$root/sdk" -path '*/Microsoft.NET.Sdk/analyzers' | sort -V | tail -n 1)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_NOLOGO=1

mkdir "$scratch/code"
cp -R src ../../../../tests/languages/subjects/dotnet* "$scratch/code"
cd "$scratch"
dotnet format whitespace code --folder --verify-no-changes
sh "$here/install.sh" dotnet -warnaserror -warn:9999 \
  -analyzer:"$analyzers/Microsoft.CodeAnalysis.NetAnalyzers.dll" \
  -analyzer:"$analyzers/Microsoft.CodeAnalysis.CSharp.NetAnalyzers.dll"
