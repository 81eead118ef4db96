#!/bin/sh
# Vendors a dependency that no proxy has, so the build succeeds only from vendor/.
set -eu
mkdir greeting
echo 'module example.com/greeting' >greeting/go.mod
printf 'package greeting\n\nconst Text = "from a dependency"\n' >greeting/greeting.go
go mod edit -require=example.com/greeting@v1.0.0 -replace=example.com/greeting=./greeting
GOWORK=off go mod vendor
rm -r greeting
