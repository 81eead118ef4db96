module hearth.invalid/builder

go 1.21
