#!/bin/sh
# Starts the worker. Takes JAVA LIBRARIES fission|kubeless, and then --warm, or --rehearse to make the
# archive of classes from which later workers start sooner and which they share in memory.
set -euf
java=$1 libraries=$2 platform=$3 mode=${4:-}
archive=${0%/*}/classes.jsa

# Archives that are moved to another address become each process's private memory.
set -- -XX:+UnlockDiagnosticVMOptions -XX:ArchiveRelocationMode=0
if [ "$mode" = --rehearse ]; then
  set -- "$@" "-XX:ArchiveClassesAtExit=$archive"
elif [ -f "$archive" ]; then
  set -- "$@" "-XX:SharedArchiveFile=$archive"
fi

# A pooled JVM starts before it has a memory limit. With the serial collector, and HeapKeeper, the heap grows
# only for what stays alive.
case "${JVM_OPTS:-} ${JAVA_TOOL_OPTIONS:-} ${JDK_JAVA_OPTIONS:-}" in
  *-XX:+Use*GC*) ;;
  *) set -- "$@" -XX:+UseSerialGC -XX:MinHeapFreeRatio=20 -XX:MaxHeapFreeRatio=40 ;;
esac

# shellcheck disable=SC2086 # Fission's image splits JVM_OPTS at spaces too.
exec "$java" "$@" -Xlog:cds*=off -Xms16m -XX:MaxRAMPercentage=75 -XX:+UseCompressedOops \
  -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
  -Dfile.encoding=UTF-8 -Dstdout.encoding=UTF-8 -Dstderr.encoding=UTF-8 \
  "-Djava.io.tmpdir=${TMPDIR:-/tmp}" "-Duser.home=${HOME:-/tmp}" \
  --add-opens=java.base/java.io=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED \
  --add-exports=java.base/jdk.internal.loader=ALL-UNNAMED --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED \
  ${JVM_OPTS:-} -cp "$libraries/worker.jar:$libraries/$platform/*" \
  hearth.worker.Main "$libraries" "--$platform" $mode
