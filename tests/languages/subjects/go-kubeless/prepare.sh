#!/bin/sh
# Vendors a dependency that no proxy has, so the build succeeds only from vendor/.
set -eu
mkdir greeting
echo 'module example.com/greeting' >greeting/go.mod
printf 'package greeting\n\nconst Text = "from a dependency"\n' >greeting/greeting.go
go mod edit -require=example.com/greeting@v1.0.0 -replace=example.com/greeting=./greeting

# Kubeless's own module is vendored too, and has to make way for hearth's: this one has none of the types.
mkdir -p upstream/pkg/functions
echo 'module github.com/kubeless/kubeless' >upstream/go.mod
echo 'package functions' >upstream/pkg/functions/params.go
go mod edit -require=github.com/kubeless/kubeless@v1.0.8 -replace=github.com/kubeless/kubeless=./upstream
GOWORK=off go mod vendor
rm -r greeting upstream
