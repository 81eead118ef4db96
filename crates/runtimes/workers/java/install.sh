#!/bin/sh
# Fetches the libraries and compiles the worker, in the working folder. The argument is the path of `java`.
# fission/ and kubeless/ each become a worker's class path.
set -eu

bin=$(dirname "$1")
[ -x "$bin/javac" ] || { echo "there is no javac beside $1" >&2; exit 1; }
command -v mvn >/dev/null || { echo "mvn is missing" >&2; exit 1; }

tool() {
  name=$1
  shift
  "$bin/$name" -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 "$@"
}

pack() {
  tool jar --create --no-compress --file "$@"
}

JAVA_HOME=$(dirname "$bin") MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" \
  mvn --batch-mode --quiet --file libraries.xml \
  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory=fission >&2

mkdir classes kubeless samples
find src -name '*.java' ! -path 'src/samples/*' >sources
tool javac --release 17 -encoding UTF-8 -proc:none -XDstringConcat=inline -cp 'fission/*' -d classes @sources
# As Maven would compile a function.
tool javac --release 17 -encoding UTF-8 -proc:none -cp 'classes:fission/*' -d samples src/samples/sample/*.java
cp src/build/hearth/build/*.pom src/build/hearth/build/*.xml classes/hearth/build

echo "Premain-Class: hearth.build.MavenAgent" >manifest
pack build.jar --manifest manifest -C classes hearth/build
pack worker.jar -C classes hearth/worker -C src/worker log4j.properties
pack fission/fission-java-core.jar -C classes io/fission
pack kubeless/params.jar -C classes io/kubeless
tool jar --create --file samples.jar -C samples .
cp fission/jackson-core-*.jar kubeless
rm -r classes manifest sources
