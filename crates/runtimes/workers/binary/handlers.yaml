- name: binary
  aliases: [sh, shell, bash, executable]
  firstBytes: ["#!", "\x7FELF"]
  # Projects of every language have scripts.
  isLastResort: true
  entrypoint:
    form: the path of a script or an executable, as in bin/run.sh
    namesFile: true
  ignored: [".*", /build.sh, /test/, /tests/, node_modules/, "*.so", "*.so.*", "*.o"]
  comments: ['(?:^|[ \t])#.*']
  rules:
    - entrypoint: "{path}"
      dropsHelpers: true
