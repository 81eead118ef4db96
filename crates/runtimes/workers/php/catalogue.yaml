- &fission
  name: php
  family: php
  convention: fission
  title: PHP
  imageNames: [php-env, php7-env]
  defaultImage: ghcr.io/fission/php-env
  minimumVersion: "8.1"
  extensions: [php]
  dependencyFile: composer.json
  requestsPerInstance: 32
  toolchain:
    executables: ["php{}", php]
    probe:
      - "{toolchain}"
      - -d
      - display_errors=stderr
      - -r
      - |-
        $settings = array_map('trim', explode(',', php_ini_loaded_file() . ',' . php_ini_scanned_files()));
        $settings = array_filter($settings, 'is_file');
        $folders = array_map('dirname', array_merge($settings, array_map('realpath', $settings)));
        $folders = array_filter(array_unique(array_merge($folders, [ini_get('extension_dir')])), 'is_dir');
        $version = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION . '.' . PHP_RELEASE_VERSION;
        echo implode("\n", array_merge([$version, realpath(PHP_BINARY)], $folders)), "\n";
    remedy: "install it (Debian: apt install php-cli php-guzzlehttp-psr7 php-monolog composer php-zip)"
  installer:
    manifests: [install.php, composer.json]
    commands: [["{toolchain}", install.php], ["{toolchain}", install.php, --composer]]
    remedy: >-
      install Guzzle's PSR-7 and Monolog (Debian: apt install php-guzzlehttp-psr7 php-monolog), or check that
      composer is installed and can reach its repository
  # src/Web/functions.php defines these anew.
  command:
    - "{toolchain}"
    - &replaced "-ddisable_functions=header,header_remove,headers_list,headers_sent,http_response_code,setcookie,setrawcookie,is_uploaded_file,move_uploaded_file"
    - "{worker}/main.php"
    - "{libraries}"
  startupVariables: [PHPRC, PHP_INI_SCAN_DIR, USE_ZEND_ALLOC, TMPDIR, "XDEBUG_*"]
  builder: &builder
    script: build.sh
    deployCommand: build --no-dev
    aliases: [php]
    companions: [composer]
    env:
      COMPOSER_ALLOW_SUPERUSER: "1"
      COMPOSER_CACHE_DIR: "{cache}/composer"
      # A link to a path repository might lead out of the result.
      COMPOSER_MIRROR_PATH_REPOS: "1"
      COMPOSER_NO_AUDIT: "1"
    passedVariables: [COMPOSER_AUTH, COMPOSER_CAFILE, COMPOSER_DISABLE_NETWORK, COMPOSER_PROCESS_TIMEOUT]
    passedFiles:
      .composer/auth.json: [$COMPOSER_HOME/auth.json, ~/.config/composer/auth.json, ~/.composer/auth.json]
      .composer/config.json: [$COMPOSER_HOME/config.json, ~/.config/composer/config.json, ~/.composer/config.json]

- <<: *fission
  name: php-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  runtimeIds:
    - {id: php, versions: ["7.2", "7.3", "7.4", "8.0", "8.1", "8.2", "8.3", "8.4"]}
  # As many as php-fpm runs in Kubeless's image.
  callsPerReplica: 5
  command: ["{toolchain}", *replaced, "{worker}/main.php", "{libraries}", --kubeless]
  builder:
    <<: *builder
    deployCommand: null
