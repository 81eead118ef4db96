module hearth.invalid/worker

// From 1.21 on, a dependency's line forces up that of the function's own module.
go 1.20
