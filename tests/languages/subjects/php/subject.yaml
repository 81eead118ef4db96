image: ghcr.io/fission/php-env
builder: ghcr.io/fission/php-builder
entrypoint: main.php::handle
wrongEntrypoint: main.php::absent
file: main.php
fault: {append: "function broken( {", message: syntax error}
