#!/bin/sh
# Checks the format of all Java code here and in the tests, and compiles the worker with every warning.
# With --fix it formats the code instead.
set -eu

tools=../../../../target/java-lint
formatter=google-java-format-1.28.0-all-deps.jar
fetch() {
  mvn --batch-mode --quiet --file libraries.xml "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$1" "$2" \
    "-DoutputDirectory=$tools/$3" "-DmarkersDirectory=$tools/markers"
}
[ -f "$tools/formatter/$formatter" ] ||
  fetch copy -Dartifact=com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps formatter
if ! cmp -s libraries.xml "$tools/libraries.xml"; then
  rm -rf "$tools/libraries"
  fetch copy-dependencies -DincludeScope=compile libraries
  cp libraries.xml "$tools"
fi

find . ../../../../tests/languages/subjects/java* ../../../../tests/languages/java -name '*.java' >"$tools/all"
if [ "${1:-}" = --fix ]; then set -- --replace; else set -- --dry-run --set-exit-if-changed; fi
java -XX:TieredStopAtLevel=1 -jar "$tools/formatter/$formatter" "$@" "@$tools/all" ||
  { echo "run \`sh lint.sh --fix\` in $PWD" >&2; exit 1; }

find src -name '*.java' >"$tools/sources"
javac -J-XX:TieredStopAtLevel=1 --release 17 -encoding UTF-8 -proc:none -Xlint:all,-classfile,-path -Werror \
  -cp "$tools/libraries/*" -d "$tools/classes" "@$tools/sources"
