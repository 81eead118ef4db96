- &fission
  name: node
  family: node
  convention: fission
  title: Node.js
  imageNames: [node-env, nodejs-env]
  defaultImage: ghcr.io/fission/node-env
  minimumVersion: "18"
  extensions: [js, mjs, cjs]
  dependencyFile: package.json
  requestsPerInstance: 100
  toolchain:
    executables: ["node{}", node, nodejs]
    probe: ["{toolchain}", -p, "process.versions.node + '\\n' + process.execPath"]
    remedy: "install it (Debian: apt install nodejs npm)"
  installer:
    manifests: [package.json, package-lock.json]
    commands: [[npm, ci, --omit=dev, --ignore-scripts, --no-audit, --no-fund]]
    remedy: &remedy check that npm is installed and can reach its registry
  command: ["{toolchain}", "{worker}/main.js", "{libraries}"]
  startupVariables: [NODE_OPTIONS, NODE_PATH, NODE_EXTRA_CA_CERTS, NODE_DEBUG, NODE_ICU_DATA, "UV_*"]
  besideCode: node_modules
  builder: &builder
    script: build.sh
    deployCommand: build --omit=dev
    aliases: [node]
    companions: [npm, npx]
    env: &env
      npm_config_audit: "false"
      npm_config_cache: "{cache}/npm"
      npm_config_fund: "false"
      npm_config_update_notifier: "false"
    iniSettings:
      files:
        - /etc/npmrc
        - /usr/etc/npmrc
        - /usr/local/etc/npmrc
        - $NPM_CONFIG_GLOBALCONFIG
        - $npm_config_globalconfig
        - ~/.npmrc
        - $NPM_CONFIG_USERCONFIG
        - $npm_config_userconfig
      sections: [""]
      variablePrefix: npm_config_
      passed: [
        "*registry", "*_auth", "*_authToken", "*_password", "*:username", "*proxy", strict-ssl, ca, "ca[]",
        "*cafile", "*certfile", "*keyfile", fetch-retries, fetch-timeout, nodedir, disturl,
      ]
      ownFile: .npmrc

# The same worker, with Express 4 in the place of Express 5.
- <<: *fission
  name: node-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  runtimeIds:
    - {id: nodejs, versions: ["6", "8", "10", "12", "14", "16", "18", "20", "22", "24"]}
    - {id: nodejs_distroless, versions: ["8"]}
    - {id: nodejsCE, versions: ["8"], convention: kubeless-ce}
  allowsAnyOrigin: true
  installer:
    manifests: [kubeless/package.json, kubeless/package-lock.json]
    commands: [[npm, ci, --prefix=kubeless, --ignore-scripts, --no-audit, --no-fund]]
    remedy: *remedy
  command: ["{toolchain}", "{worker}/main.js", "{libraries}/kubeless", --kubeless]
  besideCode: null
  builder:
    <<: *builder
    script: kubeless/build/build.sh
    deployCommand: null
    env: {<<: *env, HEARTH_SOURCE: "{worker}", HEARTH_LIBRARIES: "{libraries}"}
    # Apart from the worker's own, which every pod of a pool copies.
    libraries: node-kubeless-builder
