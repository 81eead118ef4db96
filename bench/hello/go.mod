module hearth/bench/hello

go 1.24
