#!/bin/sh
set -eou pipefail
mvn package
cp "${SRC_PKG}"/target/*with-dependencies.jar "${DEPLOY_PKG}"
