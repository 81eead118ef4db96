runtime: php7.4
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.php
fault: {append: "function broken( {", message: syntax error}
