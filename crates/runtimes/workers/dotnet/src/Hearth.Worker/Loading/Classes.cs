using System.Reflection;

namespace Hearth.Worker;

/// <summary>The classes in a function's code.</summary>
internal sealed class Classes
{
    private readonly List<string> _files;
    private readonly FunctionContext _context;

    /// <param name="assembly">The name of the only assembly to look in, or nothing.</param>
    public Classes(string code, string? assembly)
    {
        _files = Deployment.Assemblies(code);
        _context = new FunctionContext(_files[0]);
        if (!string.IsNullOrEmpty(assembly))
        {
            _files = [_files.Find(file => Path.GetFileNameWithoutExtension(file) == assembly)
                ?? throw new LoadException(
                    $"there is no {assembly}.dll, only {string.Join(", ", _files.Select(Path.GetFileName))}")];
        }
    }

    /// <summary>By its full name, or else by its name in any namespace.</summary>
    public Type? Find(string name)
    {
        foreach (var types in TypesByAssembly())
        {
            if (Array.Find(types, type => type.FullName == name) is { } exact)
            {
                return exact;
            }
            switch (Array.FindAll(types, type => type.Name == name))
            {
                case [var only]:
                    return only;
                case [_, ..] several:
                    throw new LoadException($"several classes are named {name}; name one of {List(several)}");
            }
        }
        return null;
    }

    public Assembly? Dependency(string name) =>
        Path.Join(Path.GetDirectoryName(_files[0]), $"{name}.dll") is var file && File.Exists(file)
            ? _context.LoadFromAssemblyPath(file)
            : null;

    public Type[] Where(Func<Type, bool> suits) => TypesByAssembly().SelectMany(types => types).Where(suits).ToArray();

    public static string List(Type[] types) => types is [] ? "none" : string.Join(", ", types.Select(type => type.FullName));

    /// <summary>Loads an assembly only when the ones before it would not do.</summary>
    private IEnumerable<Type[]> TypesByAssembly() =>
        _files.Where(file => !FunctionContext.IsSuperseded(file)).Select(TypesIn);

    private Type[] TypesIn(string file)
    {
        try
        {
            return _context.LoadFromAssemblyPath(file).GetTypes();
        }
        catch (BadImageFormatException) when (file != _files[0])
        {
            // A native library.
            return [];
        }
        catch (ReflectionTypeLoadException error)
        {
            var loaded = error.Types.OfType<Type>().ToArray();
            var cause = error.LoaderExceptions[0]!.GetBaseException();
            if (cause is LoadException refusal)
            {
                throw refusal;
            }
            Console.Error.WriteLine($"some types of {Path.GetFileName(file)} cannot be loaded: {cause.Message}");
            return loaded;
        }
    }
}
