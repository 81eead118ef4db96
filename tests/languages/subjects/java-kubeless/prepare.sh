#!/bin/sh
# Makes the dependency as a jar, so that the build needs no repository. test_java_builds.py has Maven.
set -eu
mkdir -p lib greeting
echo 'package greeting; public class Greeting { public static String text() { return "from a dependency"; } }' \
  >greeting/Greeting.java
javac -J-XX:TieredStopAtLevel=1 --release 17 greeting/Greeting.java
jar --create --file lib/greeting.jar greeting/Greeting.class
rm -r greeting
