#!/bin/sh
# Makes the dependency as an archive, so that the build needs no repository.
set -eu
mkdir artifacts greeting
cd greeting
echo '{"name": "example/greeting", "version": "1.0.0", "autoload": {"classmap": ["Greeting.php"]}}' >composer.json
echo '<?php namespace Example; class Greeting { const TEXT = "from a dependency"; }' >Greeting.php
python3 -m zipfile --create ../artifacts/greeting.zip composer.json Greeting.php
cd ..
rm -r greeting
