#!/bin/sh
# Makes the dependency as a wheel, so that the build needs no index.
set -eu
info=greeting-1.0.dist-info
mkdir $info
echo 'TEXT = "from a dependency"' >greeting.py
printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n' >$info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
touch $info/RECORD
python3 -m zipfile --create greeting-1.0-py3-none-any.whl greeting.py $info
rm -r greeting.py $info
