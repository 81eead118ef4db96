// Stands in for Kubeless's module, of which handlers need three types.
module github.com/kubeless/kubeless

go 1.20
