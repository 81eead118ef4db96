runtime: dotnetcore3.1
entrypoint: module.handler
wrongEntrypoint: module.absent
file: module.cs
fault: {append: "class Broken { int count = missing; }", message: "error CS0103: The name 'missing' does not exist"}
