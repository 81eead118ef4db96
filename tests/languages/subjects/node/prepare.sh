#!/bin/sh
# Makes the dependency as npm's registry would hold it, so that the build needs none.
set -eu
mkdir package
echo '{"name": "greeting", "version": "1.0.0"}' >package/package.json
echo 'module.exports = "from a dependency";' >package/index.js
tar -czf greeting-1.0.0.tgz package
rm -r package
