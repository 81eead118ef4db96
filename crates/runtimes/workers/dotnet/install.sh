#!/bin/sh
# install.sh DOTNET [COMPILER OPTIONS]: compiles src/ into the present folder. The compiler is called directly, since
# MSBuild would take several times as long.
set -eu

dotnet=$(readlink -f "$(command -v "$1")")
shift
root=${dotnet%/*}
src=$(dirname "$0")/src

newest() {
  find "$root/$1" -mindepth 1 -maxdepth 1 -name '[0-9]*' | sort -V | tail -n 1
}

for pack in Microsoft.NETCore.App.Ref Microsoft.AspNetCore.App.Ref; do
  printf -- '-reference:"%s"\n' "$(newest "packs/$pack")"/ref/*/*.dll
done >options.rsp
printf '%s\n' -nologo -nostdlib -optimize -deterministic -nullable:enable "$@" >>options.rsp

compile() {
  name=$1
  shift
  DOTNET_gcServer=0 DOTNET_TieredPGO=0 "$dotnet" "$(newest sdk)/Roslyn/bincore/csc.dll" -noconfig @options.rsp \
    -out:"$name.dll" "$@" "$src/Usings.cs" -recurse:"$src/$name/*.cs"
}

interfaces=-reference:Fission.DotNet.Common.dll,Kubeless.Functions.dll
compile Fission.DotNet.Common -target:library
compile Kubeless.Functions -target:library
compile Hearth.Rehearsal -target:library "$interfaces"
compile Hearth.Worker "$interfaces"
compile Hearth.Build
rm options.rsp

for program in Hearth.Worker Hearth.Build; do
  cp "$src/$program/runtimeconfig.json" "$program.runtimeconfig.json"
done
cp "$src/Interfaces.targets" .
# Laid out as a build's result is.
mkdir -p rehearsal
mv Hearth.Rehearsal.dll rehearsal/
echo '{}' >rehearsal/Hearth.Rehearsal.deps.json
