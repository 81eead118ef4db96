#!/bin/sh
# Makes feed/, a NuGet source with one package, and the only one that the project may use.
set -eu

root=$(dirname "$(readlink -f "$(command -v dotnet)")")
sdk=$(find "$root/sdk" -mindepth 1 -maxdepth 1 -name '[0-9]*' | sort -V | tail -n 1)
package=$(mktemp -d)
mkdir -p feed "$package/lib/netstandard2.0"

echo 'public static class Greeting { public static string Text() => "from a dependency"; }' >"$package/Greeting.cs"
dotnet "$sdk/Roslyn/bincore/csc.dll" -nologo -noconfig -target:library -reference:"$sdk/ref/netstandard.dll" \
  -out:"$package/lib/netstandard2.0/Greeting.dll" "$package/Greeting.cs"
cat >"$package/Greeting.nuspec" <<END
<package><metadata>
  <id>Greeting</id><version>1.0.0</version><authors>hearth</authors><description>A dependency</description>
</metadata></package>
END
python3 -m zipfile -c feed/Greeting.1.0.0.nupkg "$package/Greeting.nuspec" "$package/lib"
rm -r "$package"

cat >nuget.config <<END
<configuration><packageSources><clear /><add key="local" value="feed" /></packageSources></configuration>
END
