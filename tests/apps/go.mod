module hearth/tests/apps

go 1.24
