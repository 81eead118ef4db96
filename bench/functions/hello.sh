#!/bin/sh
printf 'hello %s' "$HTTP_X_NAME"
