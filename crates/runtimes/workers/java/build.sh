#!/bin/sh
# The default build. Arguments go to Maven.
exec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Dfile.encoding=UTF-8 -Dstdout.encoding=UTF-8 \
  "-Djava.io.tmpdir=${TMPDIR:-/tmp}" -cp "$HEARTH_LIBRARIES/build.jar" \
  hearth.build.Main "$HEARTH_LIBRARIES" "$HEARTH_PLATFORM" "$@"
