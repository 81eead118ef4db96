- &fission
  name: ruby
  family: ruby
  convention: fission
  title: Ruby
  imageNames: [ruby-env]
  defaultImage: ghcr.io/fission/ruby-env
  minimumVersion: "3.1"
  extensions: [rb]
  dependencyFile: Gemfile
  requestsPerInstance: 32
  toolchain:
    executables: ["ruby{}", ruby]
    probe:
      - "{toolchain}"
      - -e
      - |
        puts RUBY_VERSION, File.realpath(RbConfig.ruby)
        puts Gem.default_dir if File.directory?(Gem.default_dir)
    remedy: "install it (Debian: apt install ruby ruby-bundler ruby-rack ruby-sinatra)"
  installer:
    manifests: [install.rb]
    commands:
      - ["{toolchain}", install.rb, rack, "rack:2.2.22"]
    remedy: "install Rack (Debian: apt install ruby-rack), or let `gem` reach its source"
  command: ["{toolchain}", -Eutf-8, "{worker}/main.rb", "{libraries}", fission]
  env: &env
    LANG: C.UTF-8
  startupVariables: ["RUBY*", "GEM_*", "RACK_*", APP_ENV]
  builder:
    script: build.sh
    aliases: [ruby]
    companions: [bundle, gem]
    env:
      <<: *env
      HEARTH_SOURCE: "{worker}"
      BUNDLE_USER_CACHE: "{cache}/bundler"
      BUNDLE_GLOBAL_GEM_CACHE: "true"
      BUNDLE_SILENCE_ROOT_WARNING: "true"
      # A lock may name another Bundler, which would be downloaded.
      BUNDLE_VERSION: system
    passedVariables: ["BUNDLE_MIRROR__*", "BUNDLE_SSL_*", BUNDLE_RETRY, BUNDLE_TIMEOUT]

# The same worker, with Sinatra's request in the place of Fission's.
- <<: *fission
  name: ruby-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  runtimeIds:
    - id: ruby
      versions: ["2.3", "2.4", "2.5", "2.6", "2.7", "3.0", "3.1", "3.2", "3.3", "3.4"]
  callsPerReplica: 10
  installer:
    manifests: [install.rb]
    commands:
      - - "{toolchain}"
        - install.rb
        - sinatra/base
        - sinatra:3.2.0
        - rack:2.2.22
        - rack-protection:3.2.0
        - mustermann:3.0.3
        - tilt:2.6.0
    remedy: "install Sinatra (Debian: apt install ruby-sinatra), or let `gem` reach its source"
  command: ["{toolchain}", -Eutf-8, "{worker}/main.rb", "{libraries}", kubeless]
  env: {<<: *env, RACK_ENV: production}
