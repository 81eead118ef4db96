image: ghcr.io/fission/dotnet8-env
builder: ghcr.io/fission/dotnet8-builder
entrypoint: Subject
wrongEntrypoint: Absent
file: Subject.cs
fault: {append: "class Broken { int count = missing; }", message: "error CS0103: The name 'missing' does not exist"}
instead:
  exception: {why: Fission's image answers an exception with 400., status: 400}
