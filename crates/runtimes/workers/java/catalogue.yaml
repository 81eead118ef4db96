- &fission
  name: java
  family: java
  convention: fission
  title: Java
  imageNames: [jvm-env]
  defaultImage: ghcr.io/fission/jvm-env
  minimumVersion: "17"
  extensions: [java, jar]
  dependencyFile: pom.xml
  isCompiled: true
  requestsPerInstance: 50
  toolchain:
    executables: ["java{}", java]
    probe:
      - sh
      - -c
      - |-
        settings=$("$0" -XshowSettings:properties -version 2>&1) || { echo "$settings" >&2; exit 1; }
        home=$(echo "$settings" | sed -n 's/^ *java\.home = //p')
        echo "$settings" | sed -n 's/^ *java\.version = \([0-9.]*\).*/\1/p'
        printf '%s\n' "$home/bin/java" "$home"
        # Distributions keep parts of Java in /etc.
        for path in /etc/java /etc/java-* /etc/.java /etc/crypto-policies /etc/pki/java; do
          if [ -e "$path" ]; then echo "$path"; fi
        done
        maven=$(readlink -f "$(command -v mvn)")
        if [ -f "${maven%/*}/m2.conf" ]; then echo "${maven%/*/*}"; fi
      - "{toolchain}"
    remedy: "install a JDK and Maven (Debian: apt install default-jdk-headless maven)"
  installer:
    manifests: [install.sh, libraries.xml, src/]
    commands: [[sh, install.sh, "{toolchain}"]]
    remedy: >-
      check that a JDK and Maven are installed (Debian: apt install default-jdk-headless maven),
      and that Maven can reach its repository
  # A JVM that cannot archive classes only starts more slowly.
  precompile: [sh, -c, &optional 'sh "$@" --rehearse || true', sh, "{worker}/run.sh", "{toolchain}", "{libraries}", fission]
  command: [/bin/sh, "{worker}/run.sh", "{toolchain}", "{libraries}", fission]
  startupVariables: [JVM_OPTS, JAVA_TOOL_OPTIONS, _JAVA_OPTIONS, "JDK_*", TZ, TMPDIR]
  builder: &builder
    script: build.sh
    aliases: [java]
    companions: [mvn, javac, jar]
    env: &env
      HEARTH_LIBRARIES: "{libraries}"
      HEARTH_PLATFORM: fission
      # mvn and mvnw read this like MAVEN_OPTS, which is thus left to the user.
      MAVEN_DEBUG_OPTS: -javaagent:{libraries}/build.jar={libraries} -XX:TieredStopAtLevel=1
    libraries: java
    hostPaths: [/etc/maven, /etc/m2.conf]
    passedFiles: {.m2/settings.xml: ["~/.m2/settings.xml"]}

- <<: *fission
  name: java-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  runtimeIds:
    - {id: java, versions: ["1.8", "11", "17", "21", "25"]}
    - {id: jvm, versions: ["1.8"]}
    - {id: vertx, versions: ["1.8"]}
  precompile: [sh, -c, *optional, sh, "{worker}/run.sh", "{toolchain}", "{libraries}", kubeless]
  command: [/bin/sh, "{worker}/run.sh", "{toolchain}", "{libraries}", kubeless]
  builder:
    <<: *builder
    env: {<<: *env, HEARTH_PLATFORM: kubeless}
