#!/bin/sh
set -eu
sh -n main.sh
tar -xf greeting.tar
